//go:build e2e && !sbx

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentbox/internal/assert"
)

func TestAReportedCommitSurvivesAKill(t *testing.T) {
	p := newProject(t).create()
	for round, victim := range []string{"qemu", "supervisor", "qemu"} {
		commit := p.guestCommit(fmt.Sprint("file", round))
		supervisor, qemu := processes()
		signalOwn(t, map[string]int{"qemu": qemu, "supervisor": supervisor}[victim], syscall.SIGKILL)
		requireNoProcess(t)
		assert.Contains(t, p.agentbox("status"), "stopped")
		assert.Contains(t, p.guest("git fsck --no-dangling; git rev-parse HEAD"), commit)
		if lost := p.guest("git diff HEAD"); lost != "" {
			t.Errorf("the work tree lost what was committed:\n%s", lost)
		}
	}
}

func TestAFrozenVMIsReportedAndCanBeStopped(t *testing.T) {
	p := newProject(t).create()
	commit := p.guestCommit("work.txt")
	_, qemu := processes()
	signalOwn(t, qemu, syscall.SIGSTOP)
	assert.Contains(t, p.agentbox("status", "--all"), "unresponsive")
	assert.Contains(t, p.refused("remove", "--yes"), "could not be checked")
	p.agentbox("stop")
	requireNoProcess(t)
	assert.Contains(t, p.guest("git rev-parse HEAD"), commit)
}

func TestAFailedBootNamesItsStepAndLeavesNothing(t *testing.T) {
	p := newProject(t).create()
	p.guestCommit("work.txt")
	p.agentbox("stop")
	if err := os.WriteFile(machineFile("disk.qcow2"), []byte("not a disk"), 0o600); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, p.refused("start"), "the boot failed at the step", "qcow2")
	requireNoProcess(t)
	assert.Contains(t, p.refused("remove", "--yes"), "could not be checked")
	saved, warned := expect(t, 0, p.command("remove", "--force", "--yes"))
	assert.Contains(t, warned, "could not all be saved")
	assert.Contains(t, saved, "refs/agentbox/rescue/")
	assert.Contains(t, p.Git("log", "--glob=refs/agentbox/rescue/*"), "Add work.txt")
}

// interrupt starts a command, and kills victim once reached says so or the command has ended.
func (p project) interrupt(args []string, reached func() bool, victim string) {
	p.t.Helper()
	cmd := p.command(args...)
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for len(ended) == 0 && !reached() {
		time.Sleep(2 * time.Millisecond)
	}
	supervisor, qemu := processes()
	if victim == "cli" {
		_ = cmd.Process.Kill()
	} else if pid := map[string]int{"qemu": qemu, "supervisor": supervisor}[victim]; pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	<-ended //nolint:errcheck // The test has interrupted it.
}

func after(delay time.Duration) func() bool {
	moment := time.Now().Add(delay)
	return func() bool { return time.Now().After(moment) }
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

func qemuRuns() bool {
	_, qemu := processes()
	return qemu != 0
}

func TestAnInterruptedCreateCanBeRunAgain(t *testing.T) {
	p := newProject(t)
	create := []string{"create"}
	p.interrupt(create, exists(machineFile()), "cli")
	p.interrupt(create, qemuRuns, "cli")
	assert.Contains(t, p.agentbox("status", "--all"), "incomplete")
	assert.Contains(t, p.refused("open"), "agentbox create")
	p.agentbox("remove")
	requireNoProcess(t)
	for _, victim := range []string{"qemu", "supervisor"} {
		p.interrupt(create, qemuRuns, victim)
		// A QEMU that dies while it restores a snapshot is followed by a cold boot.
		if victim == "qemu" && strings.Contains(p.agentbox("status", "--all"), "running") {
			p.guest("git fsck")
			p.agentbox("remove", "--yes")
		}
		requireNoProcess(t)
		lacks(t, p.agentbox("status", "--all"), sandboxName)
	}
	p.interrupt(create, exists(filepath.Join(p.Dir, ".git", "agentbox", sandboxName)), "cli")
	p.create().guestCommit("work.txt")
	assert.Contains(t, p.agentbox("diff"), "+work.txt")
}

func TestTheNextCommandRecoversFromAnyKill(t *testing.T) {
	p := newProject(t).create()
	commit := p.guestCommit("work.txt")
	for _, fault := range []struct {
		command, victim string
		delay           time.Duration
	}{
		{"fetch", "cli", 100 * time.Millisecond}, {"fetch", "qemu", 100 * time.Millisecond},
		{"update", "cli", 300 * time.Millisecond}, {"update", "supervisor", 400 * time.Millisecond},
		{"stop", "cli", 200 * time.Millisecond}, {"stop", "qemu", 250 * time.Millisecond},
		{"start", "cli", time.Second}, {"start", "supervisor", 2 * time.Second},
		{"remove --yes", "cli", 500 * time.Millisecond}, {"remove --yes", "qemu", 500 * time.Millisecond},
	} {
		t.Logf("%+v", fault)
		if fault.command == "start" {
			p.agentbox("stop")
		}
		p.interrupt(strings.Fields(fault.command), after(fault.delay), fault.victim)
		if fault.command == "update" {
			p.agentbox("update")
		}
		assert.Contains(t, p.guest("git rev-parse HEAD"), commit)
	}
	p.agentbox("diff")
	p.agentbox("merge")
	record := workspace("state", "agentbox", "registry", sandboxName+".json")
	p.interrupt([]string{"remove", "--yes"}, func() bool {
		text, _ := os.ReadFile(record)
		return strings.Contains(string(text), `"ready": false`)
	}, "cli")
	if exists(record)() {
		p.agentbox("remove", "--yes")
	}
	requireNoProcess(t)
	lacks(t, p.agentbox("status", "--all")+p.Git("remote"), sandboxName)
	assert.Contains(t, p.Git("rev-parse", "HEAD"), commit)
}

func TestTheSameCommandTwiceAtOnce(t *testing.T) {
	p := newProject(t)
	for _, command := range []string{"create", "fetch", "update", "stop", "start"} {
		cmd := exec.Command("sh", "-ec", `agentbox "$1" & agentbox "$1"; wait $!`, "sh", command)
		cmd.Dir = p.Dir
		expect(t, 0, cmd)
	}
	p.guestCommit("work.txt")
	p.agentbox("stop")
	requireNoProcess(t)
}

func TestAFullGuestDiskLocksNoOneOut(t *testing.T) {
	t.Setenv("AGENTBOX_DISK", "8G")
	p := newProject(t).create()
	commit := p.guestCommit("work.txt")
	p.guest("sudo fallocate -l 9G /big || :; sudo sh -c 'cat /dev/zero >/rest' || :")
	p.guestFails("head -c 9M /dev/zero >~/more")
	p.agentbox("stop")
	assert.Contains(t, p.agentbox("diff", "--no-fetch"), "+work.txt")
	assert.Contains(t, p.guest("sudo rm /big /rest; git rev-parse HEAD"), commit)
	p.guestCommit("more.txt")
}
