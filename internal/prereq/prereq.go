// Package prereq checks what the built-in backend needs of the host, and says
// how to get what is missing.
package prereq

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"agentbox/internal/driver"
)

// host is the machine under examination.
type host struct {
	files    fs.FS  // its "/"
	path     string // where programs are looked for
	platform string
	uid      int
}

func thisHost() host {
	return host{files: os.DirFS("/"), path: os.Getenv("PATH"), platform: runtime.GOOS + "/" + runtime.GOARCH, uid: os.Geteuid()}
}

// read returns a system file's text. One that cannot be read is empty.
func (h host) read(name string) string {
	data, _ := fs.ReadFile(h.files, name)
	return strings.TrimSpace(string(data))
}

// Runtime checks what it takes to run a sandbox. It starts no program.
func Runtime(context.Context) []driver.Check { return thisHost().runtime() }

func (h host) runtime() []driver.Check {
	platform := driver.Check{Name: "platform", Status: driver.Pass, Detail: h.platform}
	if h.platform != "linux/amd64" {
		platform.Status, platform.Fix = driver.Fail, "run agentbox on x86-64 Linux"
	}
	return []driver.Check{
		platform,
		h.program("git", everywhere("git")),
		h.program("qemu-system-x86_64", packages{apt: "qemu-system-x86", pacman: "qemu-system-x86", dnf: "qemu-system-x86-core"}),
		h.program("qemu-img", packages{apt: "qemu-utils", pacman: "qemu-img", dnf: "qemu-img"}),
		h.program("bwrap", everywhere("bubblewrap")),
	}
}

// Build checks what it takes to build a template.
func Build(ctx context.Context) []driver.Check {
	h := thisHost()
	h.path = AdminPath()
	return h.build(ctx)
}

func (h host) build(ctx context.Context) []driver.Check {
	checks := []driver.Check{
		h.program("debootstrap", everywhere("debootstrap")),
		h.program("wget", everywhere("wget")),
		h.keyring(),
		h.program("mke2fs", everywhere("e2fsprogs")),
		h.program("npm", everywhere("npm")),
	}
	isolation := []driver.Check{h.program("unshare", everywhere("util-linux"))}
	if h.uid != 0 {
		isolation = append(isolation,
			h.program("newuidmap", packages{apt: "uidmap", pacman: "shadow", dnf: "shadow-utils"}),
			h.subordinateIDs())
	}
	if Require(isolation) == nil {
		isolation = append(isolation, h.namespaces(ctx))
	}
	return append(checks, isolation...)
}

func (h host) keyring() driver.Check {
	const name = "Debian keyring"
	if found, _ := fs.Glob(h.files, "usr/share/keyrings/debian-archive-keyring.*"); len(found) > 0 {
		return driver.Check{Name: name, Status: driver.Pass, Detail: "/" + found[0]}
	}
	return h.missing(name, packages{apt: "debian-archive-keyring", pacman: "debian-archive-keyring", dnf: "debian-keyring"})
}

// Require returns an error that lists every failed check with its fix.
func Require(checks []driver.Check) error {
	var failures strings.Builder
	for _, check := range checks {
		if check.Status == driver.Fail {
			failures.WriteString("\n  " + check.Name + ": " + check.Detail + "\n    fix: " + check.Fix)
		}
	}
	if failures.Len() == 0 {
		return nil
	}
	return errors.New("this machine lacks something that agentbox needs:" + failures.String())
}
