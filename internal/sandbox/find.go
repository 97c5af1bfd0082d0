package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

// ErrNoSandbox is matched by the error for a project that has no sandbox.
var ErrNoSandbox = errors.New("has no sandbox")

// Find returns the sandbox of the project around path.
func (m *Manager) Find(ctx context.Context, path string) (Sandbox, error) {
	found, err := project.Find(ctx, path)
	if err != nil {
		return Sandbox{}, err
	}
	name, err := m.nameFor(ctx, found)
	if err != nil {
		return Sandbox{}, err
	}
	return m.Owned(ctx, found, name)
}

// FindEvenIfDeleted is Find for the commands that end a sandbox, which must
// still work once its project's folder is gone.
func (m *Manager) FindEvenIfDeleted(ctx context.Context, path string) (Sandbox, error) {
	found, err := m.Find(ctx, path)
	if !errors.Is(err, project.ErrNoFolder) {
		return found, err
	}
	dir, _ := filepath.Abs(path)
	if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err == nil {
		dir = filepath.Join(parent, filepath.Base(dir))
	}
	records, _ := m.registry().List()
	for _, record := range records {
		if record.Kind == registry.Project && record.Project == dir && cmp.Or(m.Config.SandboxName, record.Name) == record.Name {
			return m.sandbox(record)
		}
	}
	return Sandbox{}, err
}

// Owned returns the named sandbox, if the project owns it.
func (m *Manager) Owned(ctx context.Context, owner project.Project, name string) (Sandbox, error) {
	record, err := m.registry().Get(name)
	if errors.Is(err, registry.ErrNotRegistered) {
		return Sandbox{}, fmt.Errorf("%s %w named %s\nMake it with: agentbox create", safetext.Line(owner.Dir), ErrNoSandbox, name)
	}
	if err != nil {
		return Sandbox{}, err
	}
	moved := hasMovedTo(ctx, record, owner)
	if record.Kind == registry.Builder || record.Project != owner.Dir && !moved {
		return Sandbox{}, nameTaken(record)
	}
	found, err := m.sandbox(record)
	if err == nil && moved {
		return found.relocate(ctx, owner.Dir)
	}
	return found, err
}

func nameTaken(record registry.Record) error {
	fix := "Give this project a name of its own: AGENTBOX_SANDBOX_NAME=my-other-project-agent agentbox create"
	if isGone(record.Project) {
		fix += "\nThat folder is gone. If this is the same project: agentbox forget " + record.Name + " && agentbox update"
	}
	return fmt.Errorf("the sandbox %s belongs to a different project, %s\n%s", record.Name, safetext.Line(record.Project), fix)
}

// nameFor returns the name that the project's sandbox has, or would get.
func (m *Manager) nameFor(ctx context.Context, owner project.Project) (string, error) {
	if !utf8.ValidString(owner.Dir) {
		return "", fmt.Errorf("the path %s is not UTF-8, so it cannot be recorded\nRename the folder", safetext.Line(owner.Dir))
	}
	if m.Config.SandboxName != "" {
		return m.Config.SandboxName, registry.CheckName(m.Config.SandboxName)
	}
	records, unreadable := m.registry().List()
	var names []string
	for _, record := range records {
		if record.Kind == registry.Project && (record.Project == owner.Dir || hasMovedTo(ctx, record, owner)) {
			names = append(names, record.Name)
		}
	}
	usual := registry.DefaultName(owner.Dir)
	switch {
	case len(names) == 0 && unreadable != nil:
		m.warnf("a record that may be this project's cannot be read: %s", safetext.Line(unreadable.Error()))
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1 && !slices.Contains(names, usual):
		return "", fmt.Errorf("this project has several sandboxes: %s\nChoose one with: AGENTBOX_SANDBOX_NAME=%s", strings.Join(names, ", "), cmp.Or(names...))
	}
	return usual, nil
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
