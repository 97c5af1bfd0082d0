package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sync/errgroup"

	"agentbox/internal/driver"
	"agentbox/internal/fill"
	"agentbox/internal/homefiles"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

const cleanUpLimit = 2 * time.Minute

// Create makes and starts the sandbox of the project around path. If the
// project has one already, Create starts that one, which is then not Fresh.
func (m *Manager) Create(ctx context.Context, path string, allowSecrets bool) (Sandbox, error) {
	owner, err := project.Find(ctx, path)
	if err != nil {
		return Sandbox{}, err
	}
	name, err := m.nameFor(ctx, owner)
	if err != nil {
		return Sandbox{}, err
	}
	if _, err := m.Owned(ctx, owner, name); err != nil && !errors.Is(err, ErrNoSandbox) {
		return Sandbox{}, err
	}
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()

	record, err := m.registry().Get(name)
	switch {
	case errors.Is(err, registry.ErrNotRegistered):
		return m.createNew(ctx, owner, name, registry.Project, allowSecrets)
	case err != nil:
		return Sandbox{}, err
	case record.Project != owner.Dir:
		return Sandbox{}, nameTaken(record)
	}
	existing, err := m.sandbox(record)
	if err != nil {
		return Sandbox{}, err
	}
	if record.Ready {
		if err := existing.Regate(ctx, allowSecrets); err != nil {
			return Sandbox{}, err
		}
		return existing, existing.start(ctx)
	}
	m.notef("Clearing what an interrupted command left of %s...", name)
	if err := existing.destroy(ctx); err != nil {
		return Sandbox{}, err
	}
	return m.createNew(ctx, owner, name, registry.Project, allowSecrets)
}

func (m *Manager) createNew(ctx context.Context, owner project.Project, name string, kind registry.Kind, allowSecrets bool) (Sandbox, error) {
	s := Sandbox{Driver: m.Default, manager: m, Record: registry.Record{
		Name: name, Kind: kind, Backend: m.Default.Name(), Project: owner.Dir, Workspace: owner.Dir, Created: time.Now().UTC(),
	}}
	preflight, err := owner.Preflight(ctx)
	if err != nil {
		return Sandbox{}, err
	}
	if err := s.requireFreeName(ctx); err != nil {
		return Sandbox{}, err
	}
	extras, err := fill.Survey(ctx, s.repo())
	if err != nil {
		return Sandbox{}, err
	}
	if err := s.gate(ctx, allowSecrets, extras.Secrets...); err != nil {
		return Sandbox{}, err
	}
	home, err := s.gatedHome(allowSecrets)
	if err != nil {
		return Sandbox{}, err
	}
	for _, warning := range preflight.Warnings {
		m.warnf("%s", warning)
	}
	system, err := m.ensureTemplate(ctx)
	if err != nil {
		return Sandbox{}, err
	}
	s.Template, s.TemplateDigest = system.Name, system.Digest

	// The record comes first, so that no VM exists without an owner.
	if err := m.registry().Put(s.Record); err != nil {
		return Sandbox{}, err
	}
	m.notef("Creating %s from branch %s...", name, safetext.Line(preflight.Branch))
	if err := s.build(ctx, preflight.Branch, system, home); errors.Is(err, driver.ErrExists) {
		return Sandbox{}, collect(err, m.registry().Delete(name))
	} else if err != nil {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
		defer cancel()
		return Sandbox{}, collect(err, s.destroy(cleanUp))
	}
	if err := s.fill(ctx, extras); err != nil {
		m.warnf("%s", err)
	}
	s.Ready, s.Fresh = true, true
	return s, m.registry().Put(s.Record)
}

func (s Sandbox) requireFreeName(ctx context.Context) error {
	machine, err := s.Driver.Inspect(ctx, s.Name)
	if err == nil && machine.State != driver.Absent {
		return fmt.Errorf("a sandbox named %s exists, and is not registered\nIf it is this project's, adopt it with: agentbox update\nOtherwise choose another name: AGENTBOX_SANDBOX_NAME=my-other-project-agent agentbox create", s.Name)
	}
	return err
}

func (s Sandbox) build(ctx context.Context, branch string, system driver.Template, home homefiles.Files) error {
	settings := s.manager.Config
	var beside errgroup.Group
	installing := false
	machine, err := s.Driver.Create(ctx, driver.Spec{
		Booted: func() {
			installing = true
			beside.Go(func() error { return s.install(ctx, home, besideClone) })
		},
		Name: s.Name, Project: s.Project, Branch: branch, Template: system,
		Allow: settings.Network, CPUs: settings.CPUs, Memory: settings.Memory, Disk: settings.Disk,
	})
	if err := collect(err, beside.Wait()); err != nil {
		return err
	}
	if machine.Emulated {
		s.manager.warnf("%s", EmulationNotice(machine))
	}
	if !installing {
		if err := s.install(ctx, home, whole); err != nil {
			return err
		}
	}
	if err := s.sendAgents(ctx, s.manager.chosenAgents()...); err != nil {
		return err
	}
	return s.attachHost(ctx)
}

// EmulationNotice says what it means that a machine is emulated.
func EmulationNotice(machine driver.Machine) string {
	notice := "the VM is emulated, without KVM: it is slower, has one CPU and is a weaker boundary; see agentbox doctor"
	if machine.KVMFailure != "" {
		notice += "\nKVM failed: " + safetext.Line(machine.KVMFailure)
	}
	return notice
}

// collect keeps every failure, a line or more for each.
func collect(failures ...error) error {
	all := multierror.Append(nil, failures...)
	all.ErrorFormat = func(errs []error) string { return errors.Join(errs...).Error() }
	return all.ErrorOrNil()
}
