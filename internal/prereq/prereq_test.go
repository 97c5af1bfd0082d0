package prereq

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"agentbox/internal/driver"
)

const restricted = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"

// userHost is a machine with no programs, seen by an ordinary user. The arguments are names and contents of files.
func userHost(t *testing.T, files ...string) host {
	tree := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		tree[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return host{files: tree, path: t.TempDir(), platform: "linux/amd64", uid: 54321}
}

func (h host) with(t *testing.T, program, script string) host {
	t.Helper()
	if err := os.WriteFile(filepath.Join(h.path, program), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return h
}

func wantCheck(t *testing.T, check driver.Check, status driver.Verdict, fix string) {
	t.Helper()
	if check.Status != status || !strings.Contains(check.Fix, fix) || status == driver.Pass && check.Fix != "" {
		t.Errorf("got %+v, want %s with the fix %q", check, status, fix)
	}
}

func TestMissingProgramsAreNamedForEachSystem(t *testing.T) {
	for release, want := range map[string]string{
		"ID=debian\n": "sudo apt-get install qemu-utils",
		"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n": "sudo apt-get install qemu-utils",
		"ID=omarchy\nID_LIKE=arch\n":                "sudo pacman -S qemu-img",
		"VERSION_ID=42\nID='fedora'":                "sudo dnf install qemu-img",
		"ID=nixos\n":                                "Debian calls qemu-utils",
	} {
		err := Require(userHost(t, "etc/os-release", release).with(t, "git", "").runtime())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bubblewrap") || strings.Contains(err.Error(), "git:") {
			t.Errorf("%q: got %v, want %q", release, err, want)
		}
	}
}

func TestAProgramInTheCurrentFolderDoesNotCount(t *testing.T) {
	h := userHost(t).with(t, "git", "")
	t.Chdir(filepath.Dir(h.path))
	h.path = filepath.Base(h.path)
	wantCheck(t, h.program("git", everywhere("git")), driver.Fail, "git")
}

func TestOtherPlatformsFail(t *testing.T) {
	h := userHost(t)
	h.platform = "linux/arm64"
	wantCheck(t, h.runtime()[0], driver.Fail, "x86-64")
}

func TestKVM(t *testing.T) {
	opens := func(err error) func() error { return func() error { return err } }
	capable := userHost(t, "proc/cpuinfo", "flags : fpu svm sse")
	wantCheck(t, capable.kvm(opens(nil)), driver.Pass, "")
	wantCheck(t, capable.kvm(opens(fs.ErrPermission)), driver.Warn, "usermod -aG kvm")
	wantCheck(t, capable.kvm(opens(fs.ErrNotExist)), driver.Warn, "sudo modprobe")
	wantCheck(t, userHost(t, "proc/cpuinfo", "flags : fpu svm_lock").kvm(opens(nil)), driver.Warn, "firmware")
	if err := Require([]driver.Check{capable.kvm(opens(fs.ErrNotExist))}); err != nil {
		t.Errorf("a warning stops agentbox: %v", err)
	}
}

func TestSubordinateIDs(t *testing.T) {
	const own, others = "54321:300000:65536", "# a note\nother:100000:65536\n"
	check := func(uids, gids string) driver.Check {
		return userHost(t, "etc/subuid", uids, "etc/subgid", gids).subordinateIDs()
	}
	wantCheck(t, check(others+own, own), driver.Pass, "")
	wantCheck(t, check("", ""), driver.Fail, "--add-subuids 100000-165535")
	wantCheck(t, check(others, others), driver.Fail, "--add-subuids 165536-231071")
	wantCheck(t, check(own, others), driver.Fail, "--add-subgids 365536-431071")
	wantCheck(t, check("54321:100000:1000", own), driver.Fail, "usermod")
}

func TestNamespaceFailuresNameTheirFix(t *testing.T) {
	const refused = "echo 'Operation not permitted'; exit 1"
	for fix, h := range map[string]host{
		"util-linux to 2.38":          userHost(t).with(t, "unshare", "echo unrecognized option; exit 1"),
		"AppArmor":                    userHost(t, restricted, "1\n").with(t, "unshare", refused),
		"max_user_namespaces=15000":   userHost(t, "proc/sys/user/max_user_namespaces", "0\n").with(t, "unshare", refused),
		"unprivileged_userns_clone=1": userHost(t, "proc/sys/kernel/unprivileged_userns_clone", "0\n").with(t, "unshare", refused),
		"most containers":             userHost(t).with(t, "unshare", refused),
	} {
		wantCheck(t, h.namespaces(t.Context()), driver.Fail, fix)
	}
}

func TestJailFix(t *testing.T) {
	for _, c := range []struct {
		host        host
		stderr, fix string
	}{
		{userHost(t), "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"},
		{userHost(t, restricted, "1"), "bwrap: setting up uid map: Permission denied", "bwrap-userns-restrict"},
		{userHost(t), "bwrap: No permissions to create new namespace", "most containers"},
		{userHost(t, restricted, "1"), "qemu: out of memory", ""},
	} {
		if got := c.host.jailFix(c.stderr); !strings.Contains(got, c.fix) || c.fix == "" && got != "" {
			t.Errorf("%q: got %q, want %q", c.stderr, got, c.fix)
		}
	}
}

func TestThisMachinePasses(t *testing.T) {
	if err := Require(append(Runtime(t.Context()), Build(t.Context())...)); err != nil {
		t.Error(err)
	}
}

func TestTheInstallerKnowsTheSamePackages(t *testing.T) {
	script, err := os.ReadFile("../../scripts/lib/host.sh")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]string{}
	for _, system := range []string{"debian", "arch", "fedora"} {
		h := userHost(t, "etc/os-release", "ID="+system)
		for _, check := range append(h.runtime(), h.build(t.Context())...) {
			if check.Detail == "not installed" {
				rows[check.Name] += check.Fix[strings.LastIndex(check.Fix, " "):]
			}
		}
	}
	if len(rows) == 0 {
		t.Fatal("nothing is missing on an empty machine")
	}
	for name, row := range rows {
		if !strings.Contains(string(script), row+"\"\n") {
			t.Errorf("host.sh lacks the row for %s:%s", name, row)
		}
	}
}
