package sbxdriver

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"

	"agentbox/internal/driver"
	"agentbox/internal/prereq"
	"agentbox/sbx"
)

// Checks implements driver.Driver. It also lists each channel to the host that
// the installed sbx leaves open.
func (d Driver) Checks(ctx context.Context) []driver.Check {
	version, err := d.Client.Version(ctx)
	if err != nil {
		return []driver.Check{outcome("sbx", "", err)}
	}
	checks := []driver.Check{
		checkVersion(version),
		checkProgram("git", driver.Fail, "agentbox needs it"),
		checkProgram("npm", driver.Warn, "it fetches the agents for a template"),
	}
	_, err = d.Client.List(ctx)
	if checks = append(checks, outcome("sbx login", "signed in", err)); err != nil {
		return checks
	}
	return slices.Concat(checks, d.diagnoses(ctx),
		[]driver.Check{outcome("network policy", "Locked Down", d.requireLockedDown(ctx))}, d.channels(ctx, version))
}

// outcome takes the fix from the lines of the error that follow its first.
func outcome(name, passed string, err error) driver.Check {
	if err == nil {
		return driver.Check{Name: name, Status: driver.Pass, Detail: passed}
	}
	detail, fix, _ := strings.Cut(err.Error(), "\n")
	return driver.Check{Name: name, Status: driver.Fail, Detail: detail, Fix: cmp.Or(fix, "sbx diagnose")}
}

func checkVersion(version sbx.Version) driver.Check {
	check := driver.Check{Name: "sbx", Status: driver.Pass, Detail: version.String()}
	switch traits := version.Traits(); {
	case traits.TooOld:
		check.Status, check.Detail, check.Fix = driver.Fail, check.Detail+" is too old", "upgrade sbx to 0.39 or later"
	case traits.TooNew:
		check.Status, check.Detail = driver.Warn, check.Detail+" is untested; agentbox knows 0.39 to 0.54"
		check.Fix = "upgrade agentbox, or set AGENTBOX_BACKEND=qemu"
	case !traits.Settings:
		check.Status, check.Detail, check.Fix = driver.Warn, check.Detail+" has known escapes from guest to host", "upgrade sbx to 0.42 or later"
	}
	return check
}

func checkProgram(name string, missing driver.Verdict, why string) driver.Check {
	path, err := exec.LookPath(name)
	if err != nil {
		return driver.Check{Name: name, Status: missing, Detail: "not on PATH, and " + why, Fix: "install " + name}
	}
	return driver.Check{Name: name, Status: driver.Pass, Detail: path}
}

// diagnoses passes on sbx's verdict on virtualisation, and whatever else it objects to.
func (d Driver) diagnoses(ctx context.Context) []driver.Check {
	found, err := d.Client.Diagnose(ctx)
	if err != nil {
		unknown := outcome("sbx diagnose", "", err)
		unknown.Status = driver.Warn
		return []driver.Check{unknown}
	}
	var checks []driver.Check
	for _, diagnosis := range found {
		check := driver.Check{Name: "sbx " + strings.ToLower(diagnosis.Name), Status: driver.Verdict(diagnosis.Status), Detail: diagnosis.Message}
		aboutKVM := diagnosis.Name == "Virtualization"
		switch {
		case check.Status == driver.Fail && aboutKVM:
			check.Fix = strings.TrimSpace(diagnosis.Hint+"\n"+prereq.KVM().Fix) + "\nor go without KVM: AGENTBOX_BACKEND=qemu"
		case check.Status == driver.Fail, check.Status == driver.Warn:
			check.Fix = cmp.Or(diagnosis.Hint, "sbx diagnose")
		case check.Status != driver.Pass || !aboutKVM:
			continue
		}
		checks = append(checks, check)
	}
	return checks
}

func (d Driver) channels(ctx context.Context, version sbx.Version) []driver.Check {
	traits := version.Traits()
	// A setting that cannot be read counts as on.
	mayBeOn := func(exists bool, key string) bool {
		if !exists {
			return true
		}
		on, err := d.Client.Enabled(ctx, key)
		return on || err != nil
	}
	browserFix := "upgrade sbx to 0.49.1 or later"
	if traits.BrowserSetting {
		browserFix = "sbx settings set browser.enabled false"
	}
	clipboard, clipboardFix := traits.ClipboardOpen, "upgrade sbx to 0.51 or later"
	if traits.ClipboardSetting {
		clipboard, clipboardFix = mayBeOn(true, "clipboard.textCopy"), "sbx settings set clipboard.textCopy false"
	}
	gitPort, gitPortFix := true, "upgrade sbx to 0.54 or later"
	if !traits.GitPortOpen {
		gitPort, gitPortFix = mayBeOn(true, "clone.legacyTcpRemote"), "sbx settings set clone.legacyTcpRemote false"
	}
	var checks []driver.Check
	for _, channel := range []struct {
		name      string
		open      bool
		risk, fix string
	}{
		{"SSH agent", mayBeOn(traits.Settings, "ssh.agentForwardingEnabled"), "sbx can forward it; agentbox refuses a session while the guest lists keys", closeSSHAgent(version)},
		{"browser", mayBeOn(traits.BrowserSetting, "browser.enabled"), "a guest can open allowed URLs in yours", browserFix},
		{"clipboard", clipboard, "a guest can write yours", clipboardFix},
		{"Git port", gitPort, "any local account can read a running guest's clone", gitPortFix},
		{"skills store", traits.SkillsMayBeShared, "sandboxes may share a folder that each can write", "upgrade sbx to 0.43 or later"},
		{"MCP gateway", traits.MCPOpen, "a guest can attach the servers of sbx mcp add, which may run on the host", "register none, or upgrade sbx to 0.51 or later"},
	} {
		check := driver.Check{Name: channel.name, Status: driver.Pass, Detail: "closed"}
		if channel.open {
			check.Status, check.Detail, check.Fix = driver.Warn, channel.risk, channel.fix
		}
		checks = append(checks, check)
	}
	return checks
}
