package main

import (
	"agentbox/internal/driver"
	"agentbox/internal/qemu"
	"agentbox/internal/sandbox"
)

// chooseBackends gives the manager the backends that this host has.
func chooseBackends(m *sandbox.Manager) error {
	builtIn := qemu.Driver{Dirs: m.Dirs, Config: m.Config, Self: m.Self, GuestBinary: m.GuestBinary}
	m.Drivers, m.Default = []driver.Driver{builtIn}, builtIn
	return nil
}
