package sbxdriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/driver"
	"agentbox/internal/git"
	"agentbox/internal/safetext"
	"agentbox/internal/transfer"
	"agentbox/sbx"
)

// Inspect implements driver.Machines.
func (d Driver) Inspect(ctx context.Context, name string) (driver.Machine, error) {
	info, err := d.Client.Sandbox(name).Info(ctx)
	if errors.Is(err, sbx.ErrNotFound) {
		return driver.Machine{Name: name, State: driver.Absent}, nil
	}
	if err != nil {
		return driver.Machine{}, err
	}
	return d.machine(info), nil
}

func (d Driver) machine(info sbx.Info) driver.Machine {
	remembered, _ := d.read(info.Name) // Without it, the digest is unknown.
	folder := cmp.Or(info.Workspaces...)
	machine := driver.Machine{
		Name: info.Name, State: driver.Unresponsive, Project: folder, Workspace: folder, TemplateDigest: remembered.TemplateDigest,
	}
	switch info.Status {
	case sbx.Running:
		machine.State = driver.Running
	case sbx.Stopped:
		machine.State = driver.Stopped
	}
	return machine
}

// List implements driver.Machines.
func (d Driver) List(ctx context.Context) ([]driver.Machine, error) {
	rows, err := d.Client.List(ctx)
	machines := make([]driver.Machine, len(rows))
	for i, row := range rows {
		machines[i] = d.machine(row)
	}
	slices.SortFunc(machines, func(a, b driver.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines, err
}

// Start implements driver.Machines.
func (d Driver) Start(ctx context.Context, name string) (driver.Machine, error) {
	machine, err := d.Inspect(ctx, name)
	if err != nil {
		return machine, err
	}
	if machine.State == driver.Unresponsive {
		return machine, fmt.Errorf("sbx says that %s is neither running nor stopped\nRestart it with: agentbox stop && agentbox start", name)
	}
	if err := d.Client.Sandbox(name).Start(ctx); err != nil {
		return machine, err
	}
	machine.State = driver.Running
	if err := keepTagsOut(ctx, git.Repo{Dir: machine.Project}, name); err != nil {
		d.warnf("a plain git fetch could bring the guest's tags: %s", safetext.Block(err.Error()))
	}
	return machine, nil
}

// keepTagsOut amends the remote that sbx writes at each start and deletes at
// each stop. A guest's tag would outrank the host's branch of the same name.
func keepTagsOut(ctx context.Context, repo git.Repo, name string) error {
	section := "remote." + transfer.RemoteName(name)
	// agentbox fetches through exec, so it has no need of a remote that is missing.
	if exists, _ := repo.Test(ctx, "config", "--local", "--get", section+".url"); !exists {
		return nil
	}
	return repo.Do(ctx, "config", "--local", "--replace-all", section+".tagOpt", "--no-tags")
}

// Stop implements driver.Machines.
func (d Driver) Stop(ctx context.Context, name string) error { return d.Client.Sandbox(name).Stop(ctx) }

// Remove implements driver.Machines.
func (d Driver) Remove(ctx context.Context, name string) error { return d.RemoveAsking(ctx, name, nil) }

// RemoveAsking implements driver.AskingRemover.
func (d Driver) RemoveAsking(ctx context.Context, name string, terminal *os.File) error {
	box := d.Client.Sandbox(name)
	if err := box.Remove(ctx, terminal); err != nil {
		return err
	}
	// Before 0.42 they outlive the sandbox. Later there is nothing left to remove.
	remembered, _ := d.read(name)
	for _, login := range remembered.Logins {
		_ = box.RemoveSecret(ctx, login.secret())
	}
	return d.forget(name)
}

// Relocate implements driver.Machines. sbx fixes the mounted folder at creation.
func (d Driver) Relocate(ctx context.Context, name, project string) error {
	machine, err := d.Inspect(ctx, name)
	if err != nil || machine.State == driver.Absent || machine.Project == project {
		return err
	}
	return fmt.Errorf("sbx cannot follow a project that has moved\n"+
		"Move it back with: %s\nThere, take the work with agentbox merge and run agentbox remove; then move it again",
		safetext.Line(shellquote.Join("mv", "-T", project, machine.Project)))
}

// Ports implements driver.Ports.
func (d Driver) Ports(_ context.Context, name string) ([]driver.Port, error) {
	remembered, err := d.read(name)
	return remembered.Ports, err
}

// Publish implements driver.Ports.
func (d Driver) Publish(ctx context.Context, name string, port driver.Port) error {
	return d.edit(ctx, name, func(r *record) error {
		if err := d.Client.Sandbox(name).Publish(ctx, sbx.Port(port)); err != nil {
			return fmt.Errorf("the host's port %d cannot be taken: %w", port.Host, err)
		}
		if !slices.Contains(r.Ports, port) {
			r.Ports = append(r.Ports, port)
		}
		return nil
	})
}

// Unpublish implements driver.Ports.
func (d Driver) Unpublish(ctx context.Context, name string, port driver.Port) error {
	return d.edit(ctx, name, func(r *record) error {
		if err := d.Client.Sandbox(name).Unpublish(ctx, sbx.Port(port)); err != nil {
			return err
		}
		r.Ports = slices.DeleteFunc(r.Ports, func(p driver.Port) bool { return p == port })
		return nil
	})
}
