// Package registry names sandboxes and records which project owns each, so that
// no command acts on another project's VM.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentbox/internal/statefile"
)

const formatVersion = 1

// ErrNotRegistered is matched by the error for a name that has no record.
var ErrNotRegistered = errors.New("not registered")

// Kind says what a sandbox is for.
type Kind string

// The kinds of sandbox.
const (
	Project   Kind = "project"
	Builder   Kind = "builder"
	Throwaway Kind = "throwaway"
)

// Record says who owns a sandbox and what it was made from.
type Record struct {
	Name    string `json:"name"`
	Kind    Kind   `json:"kind"`
	Backend string `json:"backend"`
	// Project is the host's work tree.
	Project string `json:"project"`
	// Workspace is the guest's clone. It stays put when the project moves.
	Workspace      string    `json:"workspace"`
	Template       string    `json:"template"`
	TemplateDigest string    `json:"template_digest"`
	Created        time.Time `json:"created"`
	// Ready is false while the sandbox is being created or deleted, when it holds no work to keep.
	Ready bool `json:"ready"`
}

type stored struct {
	Version int `json:"version"`
	Record
}

// Registry is a folder of records, a file for each.
type Registry struct{ Dir string }

func (r Registry) path(name, extension string) (string, error) {
	return filepath.Join(r.Dir, name+extension), CheckName(name)
}

// Get returns the record of a name.
func (r Registry) Get(name string) (Record, error) {
	path, err := r.path(name, ".json")
	if err != nil {
		return Record{}, err
	}
	file, err := statefile.Read[stored](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, fmt.Errorf("the sandbox %s is %w", name, ErrNotRegistered)
	}
	if err == nil && file.Name != name {
		return Record{}, fmt.Errorf("%s is damaged: it describes %q", path, file.Name)
	}
	return file.Record, err
}

// List returns the records by name. If some cannot be read, it returns the
// others together with an error.
func (r Registry) List() ([]Record, error) {
	entries, err := os.ReadDir(r.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []Record
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord || CheckName(name) != nil {
			continue
		}
		if record, readErr := r.Get(name); readErr == nil {
			records = append(records, record)
		} else if !errors.Is(readErr, ErrNotRegistered) {
			err = errors.Join(err, readErr)
		}
	}
	return records, err
}

// Put stores a record. The caller holds the name's lock.
func (r Registry) Put(record Record) error {
	path, err := r.path(record.Name, ".json")
	if err != nil {
		return err
	}
	return statefile.Write(path, stored{formatVersion, record})
}

// Delete drops a record, if there is one. The caller holds the name's lock.
func (r Registry) Delete(name string) error {
	path, err := r.path(name, ".json")
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Lock waits until no other command is changing the named sandbox. If it has
// to wait it calls waiting once, unless that is nil.
func (r Registry) Lock(ctx context.Context, name string, waiting func()) (unlock func(), err error) {
	path, err := r.path(name, ".lock")
	if err != nil {
		return nil, err
	}
	return statefile.Lock(ctx, path, waiting)
}
