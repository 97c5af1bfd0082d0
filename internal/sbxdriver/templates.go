package sbxdriver

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	// The build lock guards this folder, and the next build clears what a killed one left.
	tree := filepath.Join(d.Dirs.Cache, "sbx-agents")
	if err := errors.Join(os.RemoveAll(tree), os.MkdirAll(tree, 0o700)); err != nil {
		return driver.Template{}, err
	}
	defer os.RemoveAll(tree)
	for _, agent := range []agentpkg.Package{agentpkg.Claude(), agentpkg.Codex()} {
		step("Fetching %s %s...", agent.Command, agent.Version)
		archive, err := agent.Fetch(ctx, d.Dirs.Cache)
		if err == nil {
			err = agent.Install(ctx, archive, tree)
		}
		if err != nil {
			return driver.Template{}, err
		}
	}
	step("Starting the builder %s...", build.Builder)
	if err := d.createBare(ctx, build.Builder, "", build.Allow); err != nil {
		return driver.Template{}, err
	}
	guest := d.guest(build.Builder)
	if err := copyTree(ctx, guest, tree); err != nil {
		return driver.Template{}, fmt.Errorf("install the agents: %w", err)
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
func copyTree(ctx context.Context, guest driver.Guest, tree string) error {
	archive, input := io.Pipe()
	defer archive.Close()
	packed := make(chan error, 1)
	go func() { packed <- errors.Join(packFiles(input, tree), input.Close()) }()
	err := guest.Run(ctx, driver.Command{
		Args: []string{"sh", "-c", "umask 022 && tar --extract --ignore-zeros --touch --no-same-owner --directory=/"}, Root: true, Stdin: archive,
	})
	if err != nil {
		return err
	}
	return <-packed
}

// packFiles names no folder, so the guest's own keep their modes.
func packFiles(w io.Writer, tree string) error {
	archive, files := tar.NewWriter(w), os.DirFS(tree)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if target, err := fs.ReadLink(files, name); err == nil {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target})
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err != nil {
			return err
		}
		_, err = io.Copy(archive, file)
		return err
	})
	return errors.Join(err, archive.Close())
}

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
