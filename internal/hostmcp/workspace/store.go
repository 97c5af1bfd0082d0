package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/internal/dirs"
	"agentbox/internal/statefile"
)

const formatVersion = 1

// File is all that is registered.
type File struct {
	Version    int         `json:"version"`
	Workspaces []Workspace `json:"workspaces"`
	// Debug has the server log every call.
	Debug bool `json:"debug,omitempty"`
}

// Find returns the workspace of that name, or nil.
func (f File) Find(name string) *Workspace {
	if i := slices.IndexFunc(f.Workspaces, func(w Workspace) bool { return w.Name == name }); i >= 0 {
		return &f.Workspaces[i]
	}
	return nil
}

// Store is the File on disk, which the user may also edit.
type Store struct{ Dirs dirs.Dirs }

// Path is where the file is.
func (s Store) Path() string { return filepath.Join(s.Dirs.Config, "workspaces.json") }

// Read returns no workspaces for a missing file, and an error for a damaged one.
func (s Store) Read() (File, error) {
	data, err := readText(s.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return File{Version: formatVersion, Workspaces: []Workspace{}}, nil
	}
	if err != nil {
		return File{}, err
	}
	file, err := statefile.Decode[File](s.Path(), data, formatVersion)
	if err != nil {
		return File{}, err
	}
	// A misspelt "copy" must not pass for a workspace without one.
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(File)); err != nil {
		return File{}, fmt.Errorf("%s is damaged: %w", s.Path(), err)
	}
	for i, w := range file.Workspaces {
		if file.Find(w.Name) != &file.Workspaces[i] {
			return File{}, fmt.Errorf("%s is damaged: two workspaces are named %q", s.Path(), w.Name)
		}
	}
	return file, nil
}

// Edit saves what change does to the file, unless it fails.
func (s Store) Edit(ctx context.Context, change func(*File) error) error {
	unlock, err := statefile.Lock(ctx, filepath.Join(s.Dirs.State, "workspaces.lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	file, err := s.Read()
	if err != nil {
		return fmt.Errorf("%w\nThe file was left as it is", err)
	}
	if err := change(&file); err != nil {
		return err
	}
	path := s.Path()
	// A link into the user's dotfiles stays a link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return statefile.Write(path, file)
}

// readText takes a file in any encoding that a byte order mark announces.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
