package sbxdriver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/logins"
	"agentbox/internal/statefile"
	"agentbox/registry"
)

const recordVersion = 1

// record is what sbx cannot tell about a sandbox. An adopted one starts with none.
type record struct {
	Version        int       `json:"version"`
	Created        time.Time `json:"created"`
	TemplateDigest string    `json:"template_digest"`
	// Defaults are the allow rules that it was created with, and still has.
	Defaults []string `json:"defaults"`
	// Ports are kept here because sbx lists none for a stopped sandbox.
	Ports  []driver.Port                `json:"ports"`
	Logins map[logins.Agent]passedLogin `json:"logins"`
}

func (d Driver) recordPath(name string) string {
	return filepath.Join(d.Dirs.State, "sbx", name+".json")
}

func (d Driver) read(name string) (record, error) {
	if err := registry.CheckName(name); err != nil {
		return record{}, err
	}
	stored, err := statefile.Read[record](d.recordPath(name), recordVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil {
		return record{}, fmt.Errorf("%w\nIt holds no work; delete it to go on", err)
	}
	return stored, nil
}

// edit saves what change did to the record, even if change then failed.
func (d Driver) edit(ctx context.Context, name string, change func(*record) error) error {
	if err := registry.CheckName(name); err != nil {
		return err
	}
	unlock, err := statefile.Lock(ctx, d.recordPath(name)+".lock", nil)
	if err != nil {
		return err
	}
	defer unlock()
	current, err := d.read(name)
	if err != nil {
		return err
	}
	current.Version = recordVersion
	failure := change(&current)
	return errors.Join(failure, statefile.Write(d.recordPath(name), current))
}

func (d Driver) forget(name string) error {
	if err := os.Remove(d.recordPath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
