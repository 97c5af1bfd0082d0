package qemu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"agentbox/internal/driver"
	"agentbox/internal/template"
)

func (d Driver) store() template.Store {
	return template.Store{Dir: d.Dirs.Templates(), Cache: d.Dirs.Cache, Waiting: d.Waiting}
}

// Templates implements driver.Templates.
func (d Driver) Templates(context.Context) ([]driver.Template, error) {
	stored, err := d.store().List()
	var rows []driver.Template
	for _, t := range stored {
		if len(t.Names) == 0 {
			rows = append(rows, asTemplate("", t))
		}
		for _, name := range t.Names {
			rows = append(rows, asTemplate(name, t))
		}
	}
	return rows, err
}

func asTemplate(name string, t template.Template) driver.Template {
	return driver.Template{Name: name, Digest: t.Digest, Size: t.Size, Created: t.Created}
}

// RemoveTemplate implements driver.Templates.
func (d Driver) RemoveTemplate(ctx context.Context, name string) error {
	_, err := d.store().Remove(ctx, name, d.templateUsers)
	return err
}

// PruneTemplates implements driver.Templates.
func (d Driver) PruneTemplates(ctx context.Context) ([]driver.Template, error) {
	removals, err := d.store().Prune(ctx, d.templateUsers)
	var deleted []driver.Template
	for _, removal := range removals {
		if removal.Deleted {
			deleted = append(deleted, asTemplate("", removal.Template))
		}
	}
	return deleted, err
}

func (d Driver) templateUsers() (map[string][]string, error) {
	entries, err := os.ReadDir(d.Dirs.Machines())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	users := map[string][]string{}
	for _, entry := range entries {
		record, err := d.folder(entry.Name()).Read()
		if err != nil {
			return nil, fmt.Errorf("tell which template %s stands on: %w", entry.Name(), err)
		}
		users[record.Template] = append(users[record.Template], entry.Name())
	}
	return users, nil
}

// ExportTemplate implements driver.Templates.
func (d Driver) ExportTemplate(ctx context.Context, name, path string) error {
	return d.store().Export(ctx, name, path)
}

// LoadTemplate implements driver.Templates.
func (d Driver) LoadTemplate(ctx context.Context, path string) (driver.Template, error) {
	loaded, name, err := d.store().Load(ctx, path)
	return asTemplate(name, loaded), err
}
