package sandbox

import (
	"context"
	"fmt"

	"agentbox/internal/logins"
	"agentbox/registry"
)

// Logins are the agents' credentials, which stay on the host.
func (m *Manager) Logins() logins.Store { return logins.Store{Dir: m.Dirs.Logins()} }

// ApplyLogins tells a project's sandboxes, or with logins.AllProjects every
// one, that the logins have changed. It reports every failure.
func (m *Manager) ApplyLogins(ctx context.Context, projectDir string) error {
	records, failure := m.registry().List()
	for _, record := range records {
		if record.Kind == registry.Builder || !record.Ready || projectDir != logins.AllProjects && record.Project != projectDir {
			continue
		}
		s, err := m.sandbox(record)
		if err == nil {
			err = s.Driver.ApplyLogins(ctx, s.Name)
		}
		if err != nil {
			failure = collect(failure, fmt.Errorf("pass the change on to %s: %w", record.Name, err))
		}
	}
	return failure
}

// moveLogins keeps a project's own logins from passing to whatever next has its old path.
func (m *Manager) moveLogins(ctx context.Context, from, to string) error {
	stored, err := m.Logins().List()
	for _, login := range stored {
		if login.Project != from || from == to {
			continue
		}
		login.Project = to
		if err := m.Logins().Save(ctx, login); err != nil {
			return err
		}
		if _, err := m.Logins().Remove(ctx, login.Agent, from); err != nil {
			return err
		}
	}
	return err
}
