package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"agentbox/internal/driver"
	"agentbox/internal/git"
)

// Checks reports every prerequisite of a new sandbox.
func (m *Manager) Checks(ctx context.Context) []driver.Check {
	return slices.Concat(
		[]driver.Check{
			{Name: "config", Status: driver.Pass, Detail: m.Dirs.ConfigFile()},
			{Name: "backend", Status: driver.Pass, Detail: m.Default.Name()},
			checkGit(ctx), m.checkPath(), m.checkGuestBinary(),
		},
		m.Default.Checks(ctx),
		[]driver.Check{m.checkTemplate(ctx), m.checkRegistry()},
	)
}

func checkGit(ctx context.Context) driver.Check {
	const name = "Git version"
	said, err := git.Repo{Dir: "/"}.Output(ctx, "version")
	var major, minor int
	if err == nil {
		_, err = fmt.Sscanf(said, "git version %d.%d", &major, &minor)
	}
	switch {
	case err != nil:
		return driver.Check{Name: name, Status: driver.Fail, Detail: err.Error(), Fix: "install Git 2.38 or later"}
	case major == 2 && minor < 38:
		return driver.Check{Name: name, Status: driver.Warn, Detail: said + " cannot review diverged branches", Fix: "install Git 2.38 or later"}
	}
	return driver.Check{Name: name, Status: driver.Pass, Detail: said}
}

func (m *Manager) checkPath() driver.Check {
	found, err := exec.LookPath("agentbox")
	if err != nil {
		return driver.Check{Name: "PATH", Status: driver.Warn, Detail: "agentbox is not on it", Fix: "add " + filepath.Dir(m.Self) + " to PATH"}
	}
	return driver.Check{Name: "PATH", Status: driver.Pass, Detail: found}
}

func (m *Manager) checkGuestBinary() driver.Check {
	if _, err := os.Stat(m.GuestBinary); err != nil {
		return driver.Check{Name: "agentbox-guest", Status: driver.Fail, Detail: err.Error(), Fix: "./install.sh"}
	}
	return driver.Check{Name: "agentbox-guest", Status: driver.Pass, Detail: m.GuestBinary}
}

func (m *Manager) checkTemplate(ctx context.Context) driver.Check {
	found, exists, err := m.FindTemplate(ctx)
	switch {
	case err != nil:
		return driver.Check{Name: "template", Status: driver.Fail, Detail: err.Error(), Fix: "check AGENTBOX_TEMPLATE, then: agentbox template ls"}
	case !exists:
		return driver.Check{Name: "template", Status: driver.Warn, Detail: found.Name + " is not built", Fix: "agentbox template build"}
	}
	return driver.Check{Name: "template", Status: driver.Pass, Detail: found.Name}
}

func (m *Manager) checkRegistry() driver.Check {
	records, err := m.registry().List()
	if err != nil {
		return driver.Check{Name: "registry", Status: driver.Warn, Detail: err.Error(), Fix: "agentbox forget NAME --force, then agentbox update in its project"}
	}
	return driver.Check{Name: "registry", Status: driver.Pass, Detail: fmt.Sprintf("%d registered", len(records))}
}
