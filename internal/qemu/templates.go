package qemu

import (
	"context"

	"agentbox/internal/driver"
	"agentbox/internal/template"
)

func (d Driver) store() template.Store {
	return template.Store{Dir: d.Dirs.Templates(), Cache: d.Dirs.Cache}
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

// BuildTemplate implements driver.Templates.
func (d Driver) BuildTemplate(ctx context.Context, build driver.Build) (driver.Template, error) {
	built, err := d.store().Build(ctx, template.BuildOptions{Name: build.Name, Mirror: d.Config.AptMirror, Progress: build.Progress})
	return asTemplate(build.Name, built), err
}
