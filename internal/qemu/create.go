package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"agentbox/gitlayout"
	"agentbox/internal/driver"
	"agentbox/internal/egress"
	"agentbox/internal/link"
	"agentbox/internal/prereq"
	"agentbox/internal/qemu/folder"
	"agentbox/internal/qemu/vm"
	"agentbox/internal/safetext"
)

// Create implements driver.Machines.
func (d Driver) Create(ctx context.Context, spec driver.Spec) (driver.Machine, error) {
	if err := checkWorkspace(spec.Project); err != nil {
		return driver.Machine{}, err
	}
	machine, err := d.createBlank(ctx, spec)
	if err != nil {
		return driver.Machine{}, err
	}
	if spec.Booted != nil {
		spec.Booted()
	}
	err = driver.Guest{Executor: d, Name: spec.Name}.Run(ctx, driver.Command{Args: []string{
		"git", "clone", "--quiet", "--origin", gitlayout.HostRemote, "--branch", spec.Branch,
		"--config", "core.fsync=all", "--", link.HostURL, spec.Project,
	}, Env: []string{"GIT_LFS_SKIP_SMUDGE=1"}})
	if err != nil {
		return driver.Machine{}, fmt.Errorf("clone the project: %w", err)
	}
	return machine, d.client(spec.Name).Settle(ctx)
}

// createBlank leaves a running machine that holds no clone yet.
func (d Driver) createBlank(ctx context.Context, spec driver.Spec) (driver.Machine, error) {
	if err := d.makeFolder(ctx, spec); err != nil {
		// A missing prerequisite is the likely cause, and has a fix to name.
		if missing := prereq.Require(runtimeChecks(ctx)); missing != nil && ctx.Err() == nil {
			err = missing
		}
		return driver.Machine{}, err
	}
	return d.Start(ctx, spec.Name)
}

// checkWorkspace refuses a path at which the guest's disk could not hold the clone.
func checkWorkspace(path string) error {
	for _, system := range []string{"/dev/", "/proc/", "/sys/"} {
		if strings.HasPrefix(path, system) {
			return fmt.Errorf("the clone gets the project's own path, and %s would not last in the guest\nMove the project out of %s", safetext.Line(path), system)
		}
	}
	if path == "/" || path == "/home" || path == "/home/agent" {
		return errors.New("the clone gets the project's own path, which would cover the guest's home folder\nKeep the project in a folder of its own")
	}
	return nil
}

func (d Driver) makeFolder(ctx context.Context, spec driver.Spec) error {
	base, err := d.store().ByDigest(spec.Template.Digest)
	if err != nil {
		return err
	}
	if spec.Disk < base.Capacity {
		return fmt.Errorf("AGENTBOX_DISK is smaller than the template's own disk\nSet it to at least %dM", base.Capacity>>20)
	}
	machine := d.folder(spec.Name)
	if err := os.MkdirAll(d.Dirs.Machines(), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(string(machine), 0o700); err != nil {
		return err
	}
	err = machine.Write(folder.Record{
		Project: spec.Project, Workspace: spec.Project, Template: spec.Template.Digest, CPUs: spec.CPUs, Memory: spec.Memory, Disk: spec.Disk,
	})
	if err != nil {
		return err
	}
	entries := make([]egress.Entry, len(spec.Allow))
	for i, rule := range spec.Allow {
		entries[i] = egress.Entry{Rule: rule, Source: egress.SourceDefault}
	}
	if err := d.policy(spec.Name).Add(ctx, entries...); err != nil {
		return err
	}
	isBuilder := spec.Project == ""
	return vm.CreateDisk(ctx, machine.Disk(), spec.Disk, isBuilder)
}
