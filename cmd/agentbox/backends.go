package main

import (
	"errors"
	"fmt"
	"os/exec"

	"agentbox/internal/config"
	"agentbox/internal/driver"
	"agentbox/internal/qemu"
	"agentbox/internal/sandbox"
	"agentbox/internal/sbxdriver"
	"agentbox/sbx"
)

// chooseBackends gives the manager the backends that this host has. The setting
// chooses only for new sandboxes: one that exists stays on its own backend.
func chooseBackends(m *sandbox.Manager) error {
	builtIn := qemu.Driver{Dirs: m.Dirs, Config: m.Config, Self: m.Self, GuestBinary: m.GuestBinary, Waiting: func() {
		_, _ = fmt.Fprintln(m.Notes, "Waiting for another agentbox command that is changing the templates...")
	}}
	m.Drivers, m.Default = []driver.Driver{builtIn}, builtIn
	program, err := exec.LookPath("sbx")
	if err != nil {
		if m.Config.Backend == config.BackendSbx {
			return errors.New("AGENTBOX_BACKEND is sbx, and sbx is not on PATH\nInstall Docker Sandboxes, or set AGENTBOX_BACKEND=qemu")
		}
		return nil
	}
	docker := sbxdriver.Driver{Client: &sbx.Client{Program: program}, Dirs: m.Dirs, Notes: m.Notes}
	m.Drivers = append(m.Drivers, docker)
	if m.Config.Backend != config.BackendQEMU {
		m.Default = docker
	}
	return nil
}
