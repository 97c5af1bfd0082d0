// Package qemu is the built-in backend: a jailed QEMU microVM for each sandbox,
// with no network device and no share of the host's files.
package qemu

import (
	"context"
	"path/filepath"
	"slices"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/driver"
	"agentbox/internal/link"
	"agentbox/internal/prereq"
	"agentbox/internal/qemu/folder"
	"agentbox/internal/qemu/vm"
)

// Driver implements driver.Driver.
type Driver struct {
	Dirs   dirs.Dirs
	Config config.Config
	// Self is the agentbox binary, which is also each sandbox's supervisor.
	Self        string
	GuestBinary string
	// Waiting, if set, is called when a change to the templates must wait for another.
	Waiting func()
}

// Name implements driver.Driver.
func (Driver) Name() string { return string(config.BackendQEMU) }

// Capabilities implements driver.Driver.
func (Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{HostURL: link.HostURL, HostAlias: link.HostAlias, Gateway: link.GatewayAddress}
}

// Checks implements driver.Driver.
func (d Driver) Checks(ctx context.Context) []driver.Check {
	kvm := prereq.KVM()
	if kvm.Status != driver.Pass && d.Config.Accel == config.AccelKVM {
		kvm.Status = driver.Fail
	}
	building := prereq.Build(ctx)
	if _, err := d.store().Lookup(d.Config.Template); err == nil {
		// With a template in place, these matter only for the next build.
		for i := range building {
			if building[i].Status == driver.Fail {
				building[i].Status = driver.Warn
			}
		}
	}
	return slices.Concat(runtimeChecks(ctx), []driver.Check{kvm}, building)
}

func runtimeChecks(ctx context.Context) []driver.Check {
	checks := prereq.Runtime(ctx)
	if prereq.Require(checks) == nil {
		checks = append(checks, vm.CheckJail(ctx))
	}
	return checks
}

// Admit implements driver.Driver. No setting of the host opens this backend's boundary.
func (Driver) Admit(context.Context, string) error { return nil }

func (d Driver) folder(name string) folder.Folder {
	return folder.Folder(filepath.Join(d.Dirs.Machines(), name))
}
