package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/safetext"
)

// shortestPrefix is how much of a digest names a template.
const shortestPrefix = 12

// Users returns the names of the sandboxes that stand on each digest. If it
// fails, nothing is deleted.
type Users func() (map[string][]string, error)

// Removal is what became of a template.
type Removal struct {
	Template          // with the names that it still has
	Deleted  bool     `json:"deleted"`
	Users    []string `json:"users"` // the sandboxes for which it was kept
}

// Remove drops one name or, given a digest or its first 12 digits, all of a
// template's names. The files go once no name and no sandbox needs them.
func (s Store) Remove(ctx context.Context, nameOrDigest string, users Users) (Removal, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Removal{}, err
	}
	defer unlock()
	target, dropped, err := s.resolve(nameOrDigest)
	if err != nil {
		return Removal{}, err
	}
	inUse, err := users()
	if err != nil {
		return Removal{}, fmt.Errorf("find the sandboxes that use the template: %w", err)
	}
	names, err := s.names()
	if err != nil {
		return Removal{}, err
	}
	maps.DeleteFunc(names.Digests, func(name, _ string) bool { return slices.Contains(dropped, name) })
	if err := s.writeNames(names); err != nil {
		return Removal{}, err
	}
	target.Names = names.of(target.Digest)
	return s.deleteIfUnused(target, inUse)
}

// resolve returns a template and those of its names that the text stands for.
func (s Store) resolve(text string) (Template, []string, error) {
	templates, err := s.List()
	if err != nil {
		return Template{}, nil, err
	}
	if name, err := Normalize(text); err == nil {
		if i := slices.IndexFunc(templates, func(t Template) bool { return slices.Contains(t.Names, name) }); i >= 0 {
			return templates[i], []string{name}, nil
		}
	}
	templates = slices.DeleteFunc(templates, func(t Template) bool {
		return len(text) < shortestPrefix || !strings.HasPrefix(t.Digest, text)
	})
	if len(templates) != 1 {
		return Template{}, nil, fmt.Errorf("%w: %s\nsee the names and digests with: agentbox template ls", ErrNotFound, safetext.Line(text))
	}
	return templates[0], templates[0].Names, nil
}

// Prune deletes the templates that have no name and no sandbox, and what killed
// commands have left. It reports every template without a name.
func (s Store) Prune(ctx context.Context, users Users) ([]Removal, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	templates, err := s.List()
	if err != nil {
		return nil, err
	}
	inUse, err := users()
	if err != nil {
		return nil, fmt.Errorf("find the sandboxes that use templates: %w", err)
	}
	removals := []Removal{}
	var failures []error
	for _, t := range templates {
		if len(t.Names) == 0 {
			removal, err := s.deleteIfUnused(t, inUse)
			removals, failures = append(removals, removal), append(failures, err)
		}
	}
	var output safetext.Tail
	if err := (workshop{dir: filepath.Join(s.Dir, stagingDir), log: &output}).clear(ctx); err != nil {
		failures = append(failures, fmt.Errorf("delete an unfinished build: %w: %s", err, output.String()))
	}
	return removals, errors.Join(append(failures, os.RemoveAll(filepath.Join(s.Dir, transitDir)))...)
}

func (s Store) deleteIfUnused(t Template, inUse map[string][]string) (Removal, error) {
	removal := Removal{Template: t, Users: append([]string{}, inUse[t.Digest]...)}
	if len(t.Names) > 0 || len(removal.Users) > 0 {
		return removal, nil
	}
	// Moved aside first, so that a kill leaves no half template.
	transit := filepath.Join(s.Dir, transitDir)
	if err := os.RemoveAll(transit); err != nil {
		return removal, err
	}
	if err := os.Rename(t.Dir, transit); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return removal, err
	}
	removal.Deleted = true
	return removal, os.RemoveAll(transit)
}
