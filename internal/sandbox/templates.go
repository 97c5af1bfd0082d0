package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
	"agentbox/internal/template"
	"agentbox/internal/template/builder"
	"agentbox/registry"
)

// FindTemplate returns the configured template, if the default backend has it.
// The name is set either way.
func (m *Manager) FindTemplate(ctx context.Context) (found driver.Template, exists bool, err error) {
	name, err := template.Normalize(m.Config.Template)
	if err != nil {
		return driver.Template{}, false, err
	}
	stored, err := m.Default.Templates(ctx)
	if i := slices.IndexFunc(stored, func(t driver.Template) bool { return t.Name == name }); i >= 0 {
		return stored[i], true, nil
	}
	return driver.Template{Name: name}, false, err
}

func (m *Manager) ensureTemplate(ctx context.Context) (driver.Template, error) {
	found, exists, err := m.FindTemplate(ctx)
	if err == nil && !exists {
		found, _, err = m.BuildTemplate(ctx, false)
	}
	return found, err
}

func (m *Manager) lockBuilds(ctx context.Context) (unlock func(), err error) {
	return statefile.Lock(ctx, filepath.Join(m.Dirs.State, "template-build.lock"), func() {
		m.notef("Waiting for another agentbox command that is building a template...")
	})
}

// BuildTemplate builds the configured template if it is missing, or with force.
func (m *Manager) BuildTemplate(ctx context.Context, force bool) (result driver.Template, built bool, err error) {
	unlock, err := m.lockBuilds(ctx)
	if err != nil {
		return driver.Template{}, false, err
	}
	defer unlock()
	found, exists, err := m.FindTemplate(ctx)
	if err != nil || exists && !force {
		return found, false, err
	}
	build := driver.Build{Name: found.Name, Builder: builderName, Allow: m.Config.BuilderNetwork, Audit: builder.Finish, Progress: m.Notes}
	if m.Config.TemplateSetup != "" {
		script, err := builder.ReadScript(m.Config.TemplateSetup)
		if err != nil {
			return driver.Template{}, false, err
		}
		build.Setup = func(ctx context.Context, guest driver.Guest) error { return script.Run(ctx, guest, m.Notes) }
	}
	if err := m.reserveBuilder(ctx); err != nil {
		return driver.Template{}, false, err
	}
	m.notef("Building the template %s. This takes some minutes, once.", found.Name)
	result, err = m.Default.BuildTemplate(ctx, build)
	cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	return result, err == nil, collect(err, m.removeBuilder(cleanUp))
}

// builderName is the throwaway sandbox in which a template is made. The build lock guards it.
const builderName = "agentbox-builder"

// reserveBuilder registers the builder, in place of one that a killed build has left.
func (m *Manager) reserveBuilder(ctx context.Context) error {
	if err := m.removeBuilder(ctx); err != nil {
		return err
	}
	machine, err := m.Default.Inspect(ctx, builderName)
	if err != nil {
		return err
	}
	if machine.State != driver.Absent {
		return fmt.Errorf("a sandbox named %s exists, and is not registered\nThe build needs that name; delete that sandbox first", builderName)
	}
	return m.registry().Put(registry.Record{Name: builderName, Kind: registry.Builder, Backend: m.Default.Name(), Created: time.Now().UTC(), Ready: true})
}

func (m *Manager) removeBuilder(ctx context.Context) error {
	record, err := m.registry().Get(builderName)
	switch {
	case errors.Is(err, registry.ErrNotRegistered):
		return nil
	case err != nil:
		return err
	case record.Kind != registry.Builder:
		return fmt.Errorf("the build needs the name %s, which the sandbox of %s has\nRun there: agentbox remove", builderName, safetext.Line(record.Project))
	}
	left, err := m.sandbox(record)
	if err != nil {
		return err
	}
	if err := left.Driver.Remove(ctx, builderName); err != nil {
		return fmt.Errorf("remove the builder: %w", err)
	}
	return m.registry().Delete(builderName)
}
