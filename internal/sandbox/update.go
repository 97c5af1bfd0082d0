package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/agentpkg"
	"agentbox/internal/driver"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

// UpdateOptions widen an update.
type UpdateOptions struct {
	// Agents replaces Claude Code and Codex too.
	Agents       bool
	AllowSecrets bool
}

// Update replaces agentbox's files, and the user's home files, in the guest. The VM ends as it was found.
func (s Sandbox) Update(ctx context.Context, options UpdateOptions) error {
	defer activity.Step(ctx, "Updating "+s.Name)()
	return s.awake(ctx, func(s Sandbox) error {
		home, err := s.gatedHome(options.AllowSecrets)
		if err != nil {
			return err
		}
		err = collect(s.install(ctx, home, whole), s.attachHost(ctx), s.resendVariables(ctx))
		if err == nil && options.Agents {
			err = s.sendAgents(ctx, s.manager.configuredAgents()...)
		}
		return err
	})
}

func (m *Manager) configuredAgents() []agentpkg.Package {
	return []agentpkg.Package{agentpkg.Claude().At(m.Config.ClaudeVersion), agentpkg.Codex().At(m.Config.CodexVersion)}
}

// chosenAgents are those that the config wants at another release than a template has.
func (m *Manager) chosenAgents() []agentpkg.Package {
	return slices.DeleteFunc(m.configuredAgents(), func(p agentpkg.Package) bool { return p == agentpkg.Claude() || p == agentpkg.Codex() })
}

func (s Sandbox) sendAgents(ctx context.Context, agents ...agentpkg.Package) error {
	const limit = 30 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, agent := range agents {
		s.manager.notef("Installing %s %s in %s...", agent.Command, agent.Version, s.Name)
		if err := agent.Send(ctx, s.manager.Dirs.Cache, s.Guest()); err != nil {
			return err
		}
	}
	return nil
}

// UpdateAll updates every registered project's sandbox, and reports every failure.
func (m *Manager) UpdateAll(ctx context.Context, options UpdateOptions, updated func(name string)) error {
	records, failure := m.registry().List()
	for _, record := range records {
		if record.Kind != registry.Project || ctx.Err() != nil {
			continue
		}
		if isGone(record.Project) {
			m.warnf("skipped %s, whose project %s is gone; drop its record with: agentbox forget %[1]s", record.Name, safetext.Line(record.Project))
			continue
		}
		s, err := m.sandbox(record)
		if err == nil {
			err = s.Update(ctx, options)
		}
		if err != nil {
			failure = collect(failure, fmt.Errorf("update %s: %w", record.Name, err))
			continue
		}
		updated(record.Name)
	}
	return collect(failure, ctx.Err())
}

// FindOrAdopt is Find, but registers a sandbox of the project's name that has no owner.
func (m *Manager) FindOrAdopt(ctx context.Context, path string) (Sandbox, error) {
	owner, err := project.Find(ctx, path)
	if err != nil {
		return Sandbox{}, err
	}
	name, err := m.nameFor(ctx, owner)
	if err != nil {
		return Sandbox{}, err
	}
	if err := m.adopt(ctx, owner, name); err != nil {
		return Sandbox{}, err
	}
	return m.Owned(ctx, owner, name)
}

func (m *Manager) adopt(ctx context.Context, owner project.Project, name string) error {
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := m.registry().Get(name); !errors.Is(err, registry.ErrNotRegistered) {
		return err
	}
	for _, backend := range m.Drivers {
		machine, err := backend.Inspect(ctx, name)
		if err != nil {
			return err
		}
		if machine.State == driver.Absent {
			continue
		}
		if machine.Project != owner.Dir {
			if machine.Project == "" || !isGone(machine.Project) {
				return fmt.Errorf("the sandbox %s was made for %s, not for this project\nRun agentbox update there", name, cmp.Or(safetext.Line(machine.Project), "no known folder"))
			}
			if err := backend.Relocate(ctx, name, owner.Dir); err != nil {
				return err
			}
		}
		if vetter, ok := backend.(driver.Vetter); ok {
			if err := vetter.Vet(ctx, machine); err != nil {
				return err
			}
		}
		m.notef("Adopting %s for %s.", name, safetext.Line(owner.Dir))
		return m.registry().Put(registry.Record{
			Name: name, Kind: registry.Project, Backend: backend.Name(), Project: owner.Dir, Workspace: machine.Workspace,
			TemplateDigest: machine.TemplateDigest, Created: time.Now().UTC(), Ready: true,
		})
	}
	return nil
}

// Forget drops a record and leaves its sandbox alone.
func (m *Manager) Forget(ctx context.Context, name string, force bool) error {
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := m.registry().Get(name)
	switch {
	case errors.Is(err, registry.ErrNotRegistered):
		return fmt.Errorf("%w\nList the records with: agentbox status --all", err)
	case force:
	case err != nil:
		return fmt.Errorf("%w\nDrop it all the same with: agentbox forget %s --force", err, name)
	case !isGone(record.Project):
		return fmt.Errorf("the project of %s still exists at %s, and only this record points at its sandbox\nDelete the sandbox with agentbox remove there, or drop the record all the same with --force", name, safetext.Line(record.Project))
	}
	return collect(os.RemoveAll(m.stateDir(name)), m.registry().Delete(name))
}
