package prereq

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentbox/internal/driver"
)

// AdminPath is PATH followed by the folders that hold debootstrap and mke2fs,
// which many systems leave off an ordinary user's PATH.
func AdminPath() string { return os.Getenv("PATH") + ":/usr/local/sbin:/usr/sbin:/sbin" }

// packages is one package's name under each package manager. install.sh has
// the same table, since it runs before anything is built.
type packages struct{ apt, pacman, dnf string }

func everywhere(name string) packages { return packages{name, name, name} }

func (h host) program(name string, from packages) driver.Check {
	for _, dir := range filepath.SplitList(h.path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return driver.Check{Name: name, Status: driver.Pass, Detail: found}
		}
	}
	return h.missing(name, from)
}

func (h host) missing(name string, from packages) driver.Check {
	return driver.Check{Name: name, Status: driver.Fail, Detail: "not installed", Fix: h.installCommand(from)}
}

func (h host) installCommand(from packages) string {
	for line := range strings.Lines(h.read("etc/os-release")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if key != "ID" && key != "ID_LIKE" {
			continue
		}
		for system := range strings.FieldsSeq(strings.Trim(value, `"'`)) {
			switch system {
			case "debian", "ubuntu":
				return h.asRoot("apt-get install " + from.apt)
			case "arch":
				return h.asRoot("pacman -S " + from.pacman)
			case "fedora", "rhel":
				return h.asRoot("dnf install " + from.dnf)
			}
		}
	}
	return "install the package that Debian calls " + from.apt
}

func (h host) asRoot(command string) string {
	if h.uid == 0 {
		return command
	}
	return "sudo " + command
}
