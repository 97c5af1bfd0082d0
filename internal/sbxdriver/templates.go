package sbxdriver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/agentpkg"
	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/template"
	"agentbox/internal/template/builder"
	"agentbox/sbx"
)

const cleanUpLimit = 2 * time.Minute

// Templates implements driver.Templates.
func (d Driver) Templates(ctx context.Context) ([]driver.Template, error) {
	stored, err := d.Client.Templates(ctx)
	templates := make([]driver.Template, len(stored))
	for i, t := range stored {
		templates[i] = driver.Template{Name: t.Name, Digest: t.ID, Size: t.Size, Created: t.Created}
	}
	return templates, err
}

var errNoTemplate = errors.New("sbx has no template")

func (d Driver) template(ctx context.Context, name string) (driver.Template, error) {
	stored, err := d.Templates(ctx)
	if err != nil {
		return driver.Template{}, err
	}
	if i := slices.IndexFunc(stored, func(t driver.Template) bool { return t.Name == name }); i >= 0 {
		return stored[i], nil
	}
	return driver.Template{}, fmt.Errorf("%w named %s\nList them with: agentbox template ls", errNoTemplate, name)
}

// BuildTemplate implements driver.Templates. The host fetches the agents, so
// the builder needs the network only for a setup script.
func (d Driver) BuildTemplate(ctx context.Context, build driver.Build) (driver.Template, error) {
	step := func(format string, args ...any) { _, _ = fmt.Fprintf(build.Progress, format+"\n", args...) }
	// Before any download.
	if err := d.requireLockedDown(ctx); err != nil {
		return driver.Template{}, err
	}
	agents := []agentpkg.Package{agentpkg.Claude(), agentpkg.Codex()}
	for _, agent := range agents {
		step("Fetching %s %s...", agent.Command, agent.Version)
		if _, err := agent.Fetch(ctx, d.Dirs.Cache); err != nil {
			return driver.Template{}, err
		}
	}
	step("Starting the builder %s...", build.Builder)
	if err := d.createBare(ctx, build.Builder, "", build.Allow); err != nil {
		return driver.Template{}, err
	}
	guest := d.guest(build.Builder)
	for _, agent := range agents {
		if err := agent.Send(ctx, d.Dirs.Cache, guest); err != nil {
			return driver.Template{}, err
		}
	}
	if build.Setup != nil {
		if _, err := d.probe(ctx, build.Builder); err != nil {
			return driver.Template{}, err
		}
		step("Running the setup script...")
		if err := build.Setup(ctx, guest); err != nil {
			return driver.Template{}, err
		}
	}
	step("Auditing and saving...")
	if err := build.Audit(ctx, guest); err != nil {
		return driver.Template{}, err
	}
	if err := d.Client.Sandbox(build.Builder).Save(ctx, build.Name, ""); err != nil {
		return driver.Template{}, err
	}
	return d.template(ctx, build.Name)
}

// createBare makes a sandbox that holds no project.
func (d Driver) createBare(ctx context.Context, name, from string, allow []allowlist.Rule) error {
	scratch := filepath.Join(d.Dirs.Cache, "sbx-scratch")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700)); err != nil {
		return err
	}
	return d.create(ctx, name, sbx.CreateOptions{Scratch: scratch, Template: from}, allow, "")
}

// copyTree goes through exec, since `sbx cp` gives files an unreliable owner.

// RemoveTemplate implements driver.Templates.
func (d Driver) RemoveTemplate(ctx context.Context, name string) error {
	if _, err := d.template(ctx, name); err != nil {
		return err
	}
	if err := d.Client.RemoveTemplate(ctx, name); err != nil {
		return err
	}
	switch _, err := d.template(ctx, name); {
	case errors.Is(err, errNoTemplate):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("sbx reported success, but still has %s", name)
}

// PruneTemplates implements driver.Templates. Images without a name are sbx's to collect.
func (Driver) PruneTemplates(context.Context) ([]driver.Template, error) { return nil, nil }

// ExportTemplate implements driver.Templates. sbx writes a file only while it
// saves a sandbox, so this saves a throwaway one under the same name.
func (d Driver) ExportTemplate(ctx context.Context, name, path string) (err error) {
	if _, err := d.template(ctx, name); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(path), ".agentbox-export-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	throwaway := "agentbox-export-" + strings.ToLower(rand.Text()[:10])
	defer func() {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
		defer cancel()
		err = errors.Join(err, d.Remove(cleanUp, throwaway))
	}()
	if err := d.createBare(ctx, throwaway, name, nil); err != nil {
		return err
	}
	// The template may have been saved from a sandbox that was logged in.
	if err := builder.Finish(ctx, d.guest(throwaway)); err != nil {
		return err
	}
	file := filepath.Join(partial, "template.tar")
	if err := d.Client.Sandbox(throwaway).Save(ctx, name, file); err != nil {
		return err
	}
	return os.Rename(file, path)
}

// LoadTemplate implements driver.Templates.
func (d Driver) LoadTemplate(ctx context.Context, path string) (driver.Template, error) {
	if _, err := os.Stat(path); err != nil {
		return driver.Template{}, err
	}
	before, err := d.Templates(ctx)
	if err != nil {
		return driver.Template{}, err
	}
	if err := d.Client.LoadTemplate(ctx, path); err != nil {
		return driver.Template{}, err
	}
	after, err := d.Templates(ctx)
	if err != nil {
		return driver.Template{}, err
	}
	// What sbx prints here is not documented, so the listing tells what came.
	i := slices.IndexFunc(after, func(t driver.Template) bool {
		return !slices.ContainsFunc(before, func(old driver.Template) bool { return old.Name == t.Name && old.Digest == t.Digest })
	})
	if i < 0 {
		i = slices.IndexFunc(after, func(t driver.Template) bool { return template.ExportFileName(t.Name) == filepath.Base(path) })
	}
	if i < 0 {
		return driver.Template{}, fmt.Errorf("sbx read %s, and no template changed: it is stored already, or has no name\nList them with: agentbox template ls", safetext.Line(path))
	}
	return after[i], nil
}
