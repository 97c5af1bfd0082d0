package qemu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/qemu/folder"
	"agentbox/internal/qemu/supervisor"
	"agentbox/internal/remoteexec"

	"golang.org/x/sync/errgroup"
)

const (
	inspectLimit = 3 * time.Second
	// startLimit is above the sum of the supervisor's own limits for a boot.
	startLimit = 3 * time.Minute
)

func (d Driver) client(name string) supervisor.Client {
	return supervisor.Client{Folder: d.folder(name)}
}

func (d Driver) supervisorOptions(name string) supervisor.Options {
	return supervisor.Options{
		Folder: d.folder(name), Templates: d.Dirs.Templates(), GuestBinary: d.GuestBinary, Accel: d.Config.Accel,
		Snapshots: d.Dirs.Snapshots(), Logins: d.Dirs.Logins(), AnthropicBaseURL: d.Config.AnthropicBaseURL, OpenAIBaseURL: d.Config.OpenAIBaseURL,
	}
}

// Start implements driver.Machines.
func (d Driver) Start(ctx context.Context, name string) (driver.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	machine := d.folder(name)
	if _, err := machine.Read(); err != nil {
		return driver.Machine{}, fmt.Errorf("read the VM of %s: %w", name, err)
	}
	var status supervisor.Status
	launched := false
	// Another command's supervisor may be booting, or on its way out.
	err := folder.Await(ctx, func() (bool, error) {
		supervised, err := machine.Supervised()
		if err != nil {
			return false, err
		}
		if !supervised && launched {
			return false, fmt.Errorf("the sandbox ended right after its boot; see %s", machine.SupervisorLog())
		}
		if !supervised {
			launched = true
			if err := supervisor.Launch(ctx, d.Self, d.supervisorOptions(name)); err != nil {
				return false, err
			}
		}
		status, err = d.client(name).Status(ctx)
		if errors.Is(err, supervisor.ErrUnresponsive) {
			return false, fmt.Errorf("%w\nRestart it with: agentbox stop && agentbox start", err)
		}
		return err == nil && !status.Booting, nil
	})
	return running(name, status), err
}

func running(name string, status supervisor.Status) driver.Machine {
	machine := driver.Machine{Name: name, State: driver.Running, Emulated: status.Emulated, KVMFailure: status.KVMFailure, Warning: status.Warning}
	if status.Booting {
		machine.State = driver.Starting
	}
	return machine
}

// Stop implements driver.Machines.
func (d Driver) Stop(ctx context.Context, name string) error {
	if exists, err := d.exists(name); !exists {
		return err
	}
	return supervisor.Stop(ctx, d.folder(name))
}

// Remove implements driver.Machines.
func (d Driver) Remove(ctx context.Context, name string) error {
	if err := d.Stop(ctx, name); err != nil {
		return err
	}
	return os.RemoveAll(string(d.folder(name)))
}

// Relocate implements driver.Machines.
func (d Driver) Relocate(_ context.Context, name, project string) error {
	record, err := d.folder(name).Read()
	if err != nil {
		return err
	}
	record.Project = project
	return d.folder(name).Write(record)
}

func (d Driver) exists(name string) (bool, error) {
	_, err := os.Stat(string(d.folder(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Inspect implements driver.Machines.
func (d Driver) Inspect(ctx context.Context, name string) (driver.Machine, error) {
	machine, err := d.probe(ctx, name)
	// A machine whose record is damaged must still be listed, stopped and removed.
	if record, unreadable := d.folder(name).Read(); unreadable == nil {
		machine.Project, machine.Workspace, machine.TemplateDigest = record.Project, record.Workspace, record.Template
	}
	return machine, err
}

func (d Driver) probe(ctx context.Context, name string) (driver.Machine, error) {
	if exists, err := d.exists(name); !exists {
		return driver.Machine{Name: name, State: driver.Absent}, err
	}
	supervised, err := d.folder(name).Supervised()
	if supervised {
		prompt, cancel := context.WithTimeout(ctx, inspectLimit)
		defer cancel()
		if status, err := d.client(name).Status(prompt); err == nil {
			return running(name, status), nil
		}
		supervised, err = d.folder(name).Supervised()
	}
	if supervised {
		return driver.Machine{Name: name, State: driver.Unresponsive}, ctx.Err()
	}
	return driver.Machine{Name: name, State: driver.Stopped, Emulated: supervisor.WouldEmulate(d.Config.Accel)}, err
}

// List implements driver.Machines.
func (d Driver) List(ctx context.Context) ([]driver.Machine, error) {
	entries, err := os.ReadDir(d.Dirs.Machines())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	machines := make([]driver.Machine, len(entries))
	var group errgroup.Group
	for i, entry := range entries {
		group.Go(func() (err error) {
			machines[i], err = d.Inspect(ctx, entry.Name())
			return err
		})
	}
	return machines, group.Wait()
}

// Exec implements driver.Executor.
func (d Driver) Exec(ctx context.Context, name string, command driver.Command) (int, error) {
	conn, err := d.client(name).Exec(ctx)
	if err != nil {
		return 0, err
	}
	status, err := remoteexec.Run(ctx, conn, command)
	if errors.Is(err, remoteexec.ErrLost) {
		err = fmt.Errorf("%w\nIf the VM crashed, the cause is in %s", err, d.folder(name).ConsoleLog())
	}
	return status, err
}
