// Package sandbox is the life of a project's sandbox, written once for every backend.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/driver"
	"agentbox/internal/git"
	"agentbox/internal/review"
	"agentbox/registry"
)

// Manager finds, makes and lists one user's sandboxes.
type Manager struct {
	Dirs   dirs.Dirs
	Config config.Config
	// Drivers are the backends that this host has. Default makes new sandboxes.
	Drivers []driver.Driver
	Default driver.Driver
	// Self is the agentbox binary, which serves `git fetch sandbox-<name>`.
	Self        string
	GuestBinary string
	// Notes takes progress and warnings.
	Notes io.Writer
}

// Sandbox is a registered sandbox.
type Sandbox struct {
	registry.Record
	Driver driver.Driver
	// Fresh says that this command has made it.
	Fresh   bool
	manager *Manager
}

func (m *Manager) registry() registry.Registry { return registry.Registry{Dir: m.Dirs.Registry()} }

func (m *Manager) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(m.Notes, format+"\n", args...)
}

func (m *Manager) warnf(format string, args ...any) { m.notef("warning: "+format, args...) }

func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	return m.registry().Lock(ctx, name, func() { m.notef("Waiting for another agentbox command that is using %s...", name) })
}

func (m *Manager) sandbox(record registry.Record) (Sandbox, error) {
	for _, backend := range m.Drivers {
		if backend.Name() == record.Backend {
			return Sandbox{Record: record, Driver: backend, manager: m}, nil
		}
	}
	return Sandbox{}, fmt.Errorf("%s runs on the backend %q, which is not on PATH\nInstall it, or drop the record with: agentbox forget %s --force", record.Name, record.Backend, record.Name)
}

// Guest is the sandbox's VM, as a place to run programs.
func (s Sandbox) Guest() driver.Guest { return driver.Guest{Executor: s.Driver, Name: s.Name} }

func (s Sandbox) repo() git.Repo { return git.Repo{Dir: s.Project} }

// Review works on what the last fetch saved.
func (s Sandbox) Review() review.Review {
	return review.Review{Repo: s.repo(), Sandbox: s.Name, StateDir: s.manager.stateDir(s.Name)}
}

// stateDir holds what the host remembers of a sandbox, on any backend.
func (m *Manager) stateDir(name string) string {
	return filepath.Join(m.Dirs.State, "sandbox-state", name)
}

// locked runs change under the sandbox's lock, unless another command removed
// or replaced the sandbox while this one waited.
func (s Sandbox) locked(ctx context.Context, change func(Sandbox) error) error {
	unlock, err := s.manager.lock(ctx, s.Name)
	if err != nil {
		return err
	}
	defer unlock()
	current, err := s.manager.registry().Get(s.Name)
	if err != nil {
		return err
	}
	if !current.Created.Equal(s.Created) {
		return fmt.Errorf("another command replaced %s meanwhile\nRun this one again", s.Name)
	}
	s.Record = current
	return change(s)
}
