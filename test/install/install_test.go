package install

import (
	"os"
	"testing"
)

const (
	installed = home + "/.local/bin/agentbox"
	config    = home + "/.config/agentbox/config"
)

func TestInstallsAndKeepsTheConfig(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"XDG_CONFIG_HOME=relative"}
	m.want(m.install(), 0, "export PATH=/m/home/.local/bin:$PATH")
	if entries, _ := os.ReadDir(m.path(home + "/.local/bin")); len(entries) != 2 || m.read(installed+"-guest") == "" {
		t.Errorf("installed: %v", entries)
	}
	if m.read(config) != m.read(source+"/config/agentbox.conf.example") {
		t.Error("the config is not the example")
	}
	m.write(config, "mine")
	m.want(m.install(), 0, "Kept your "+config)
	if m.read(config) != "mine" {
		t.Error("the config was overwritten")
	}
	m.wantCalls()
}

func TestAFailedBuildReplacesNothing(t *testing.T) {
	m := newMachine(t)
	m.write(installed, "old")
	m.write("/m/broken", "")
	m.want(m.install(), 1, "nothing was replaced")
	if entries, _ := os.ReadDir(m.path(home + "/.local/bin")); len(entries) != 1 || m.read(installed) != "old" {
		t.Errorf("left: %v", entries)
	}
}

func TestPassesItsArgumentsOnAsText(t *testing.T) {
	m := newMachine(t)
	m.want(m.install("--prefix=~/my $(apps)", "--build-template", "--create", "my project", "--builder-network", "*.example, b.example"),
		0, "in /m/home/my $(apps)/bin")
	m.wantCalls("agentbox [template] [build]", "builder: *.example, b.example", "agentbox [create] [/m/home/my project]", "builder: *.example, b.example")
}

func TestAnArchiveInstallsWithoutGo(t *testing.T) {
	m := newMachine(t)
	m.remove("/m/bin/go")
	m.remove(source + "/go.mod")
	m.write(source+"/bin/agentbox", m.read("/m/product"))
	m.want(m.install(), 1, "the archive is incomplete")
	m.write(source+"/bin/agentbox-guest", "guest")
	m.want(m.install(), 0, "Installed agentbox")
	if m.read(installed+"-guest") != "guest" {
		t.Error("the archive's program was not installed")
	}
}

func TestUninstallLeavesWhatIsTheUsers(t *testing.T) {
	m := newMachine(t)
	const pages, disk = home + "/.local/share/man/man1", home + "/.local/share/agentbox/machines/shop-agent/disk"
	m.want(m.install("--uninstall"), 1, "there is no agentbox")
	m.want(m.install(), 0, "Installed agentbox")
	m.write(pages+"/other.1", "kept")
	m.write(disk, "kept")
	m.write("/m/status", `"state": "running",`+"\n    "+`"backend": "qemu",`)
	m.want(m.install("--uninstall"), 1, "a sandbox is running")
	m.write("/m/status", `"state": "stopped", "backend": "qemu", "state": "running", "backend": "sbx"`)
	m.want(m.install("--uninstall"), 0, "Uninstalled")
	programs, _ := os.ReadDir(m.path(home + "/.local/bin"))
	manual, _ := os.ReadDir(m.path(pages))
	if len(programs) != 0 || len(manual) != 1 || m.read(pages+"/other.1")+m.read(disk) != "keptkept" || m.read(config) == "" {
		t.Errorf("left: %v and %v", programs, manual)
	}
}

func TestWrongUsage(t *testing.T) {
	m := newMachine(t)
	m.want(m.install("--froce"), 2, "unknown argument: --froce")
	m.want(m.install("--prefix"), 2, "needs a folder")
	m.want(m.install("--create", "--yes"), 2, "needs a folder")
	m.want(m.install("--create", "nowhere"), 2, "is not a folder")
	m.want(m.install("--build-template", "--builder-network="), 2, "needs a list")
	m.want(m.install("--builder-network", "a.example"), 2, "needs --build-template")
	m.want(m.install("--prefix", "/usr"), 1, "cannot write to /usr/bin")
	m.want(m.install("--help"), 0, "--builder-network RULES")
	if m.read(installed)+m.read(config) != "" {
		t.Error("something was installed")
	}
}

func TestInstallsMissingPackagesWithEachManager(t *testing.T) {
	for release, calls := range map[string][]string{
		"ID=ubuntu":                {"apt-get [update]", "apt-get [install] [--yes] [--no-install-recommends] [qemu-utils]"},
		"ID=omarchy\nID_LIKE=arch": {"pacman [-S] [--needed] [--noconfirm] [qemu-img]"},
		"ID=fedora":                {"dnf [install] [--assumeyes] [qemu-img]"},
	} {
		t.Run(release, func(t *testing.T) {
			m := newMachine(t)
			m.uid = "0"
			m.write("/m/etc/os-release", release)
			m.remove("/m/bin/qemu-img")
			m.want(m.install("--yes"), 0, "Missing system packages: qemu-")
			m.wantCalls(calls...)
		})
	}
}

func TestAsksBeforeInstallingPackages(t *testing.T) {
	m := newMachine(t)
	m.write("/m/etc/os-release", "ID=fedora")
	m.remove("/m/bin/qemu-img")
	m.want(m.install(), 1, "Add --yes, or run: sudo dnf install")
	m.want(m.answering(m.install(), ""), 1, "nothing was installed")
	m.wantCalls()
	m.want(m.answering(m.install(), "y"), 0, "Installed agentbox")
	m.wantCalls("sudo [dnf] [install] [--assumeyes] [qemu-img]", "dnf [install] [--assumeyes] [qemu-img]")
}

func TestPackagesThatCannotBeInstalled(t *testing.T) {
	m := newMachine(t)
	m.remove("/m/bin/npm")
	m.want(m.install("--yes"), 1, "still missing after the install: npm")
	m.write("/m/bin/apt-get", "#!/bin/sh\nexit 100")
	m.want(m.install("--yes"), 1, "could not be installed")
	m.remove("/m/bin/sudo")
	m.want(m.install("--yes"), 1, "Run this as root")
	m.write("/m/etc/os-release", "ID=nixos")
	m.want(m.install("--yes"), 1, "none of apt, pacman and dnf")
}

func TestABrokenJailStopsItBeforeTheBuild(t *testing.T) {
	m := newMachine(t)
	for output, fix := range map[string]string{
		"loopback: Failed RTM_NEWADDR":           "bwrap-userns-restrict",
		"No permissions to create new namespace": "user namespaces are allowed",
		"execvp: No such file":                   "holds only /usr",
	} {
		m.write("/m/bin/bwrap", "#!/bin/sh\necho "+output+"; exit 1")
		m.want(m.install(), 1, fix)
	}
	if m.read(installed) != "" {
		t.Error("agentbox was built")
	}
}

func TestSubordinateIDsAreNeededForATemplate(t *testing.T) {
	m := newMachine(t)
	m.write("/m/etc/subgid", "other:200000:65536")
	const fix = "sudo usermod --add-subuids 265536-331071 --add-subgids 265536-331071 pat"
	m.want(m.install("--create", "my project"), 1, fix)
	m.wantCalls()
	m.want(m.install(), 0, fix)
}

func TestGoMustBeNewEnoughOrAbleToUpgrade(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"GO_VERSION=go1.19.8", "GOTOOLCHAIN=auto"}
	m.want(m.install(), 1, "Go 1.19 is too old")
	m.env = []string{"GO_VERSION=go1.22.1"}
	m.want(m.install(), 1, "GOTOOLCHAIN=auto")
	m.env = append(m.env, "GOTOOLCHAIN=auto")
	m.want(m.install(), 0, "will be emulated")
	m.remove("/m/bin/go")
	m.want(m.install(), 1, "Go is not installed")
}

func TestBuildTemplateScript(t *testing.T) {
	m := newMachine(t)
	const script = "scripts/build-template.sh"
	m.want(m.command(script), 1, "./install.sh")
	m.write(installed, recorder+"exit 3")
	m.want(m.command(script, "--force", "--network", "*.example"), 3, "")
	m.wantCalls("agentbox [template] [build] [--export] [--force] [--network] [*.example]")
}
