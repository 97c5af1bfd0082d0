//go:build e2e && !sbx

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentbox/internal/assert"
)

const (
	backend   = "qemu"
	hostAlias = "host.agentbox.internal"
)

func prepareBackend([]string) error { return nil }

// logConsole shows why a guest crashed, before its sandbox is removed.
func logConsole(t *testing.T) {
	if console, err := os.ReadFile(machineFile("console.log")); err == nil {
		t.Logf("the end of the guest's console:\n%s", console[max(0, len(console)-6000):])
	}
}

func machineFile(name ...string) string {
	return workspace(append([]string{"data", "agentbox", "machines", sandboxName}, name...)...)
}

// processes returns the suite's own supervisor and QEMU, or 0 for each that is not running.
func processes() (supervisor, qemu int) {
	disk, _ := os.Stat(machineFile("disk.qcow2"))
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		pid, _ := strconv.Atoi(filepath.Base(process))
		line, _ := os.ReadFile(process + "/cmdline")
		program, args, _ := strings.Cut(string(line), "\x00")
		if program == workspace("bin", "agentbox") && strings.HasPrefix(args, "supervise\x00") {
			supervisor = pid
		}
		if filepath.Base(program) == "qemu-system-x86_64" {
			if jailed, err := os.Stat(process + "/root/vm/disk.qcow2"); err == nil && os.SameFile(disk, jailed) {
				qemu = pid
			}
		}
	}
	return supervisor, qemu
}

func requireNoProcess(t *testing.T) {
	t.Helper()
	eventually(t, "the supervisor and QEMU to end", func() bool {
		supervisor, qemu := processes()
		return supervisor == 0 && qemu == 0
	})
}

func signalOwn(t *testing.T, pid int, signal os.Signal) {
	t.Helper()
	if pid == 0 {
		t.Fatal("the process is not running")
	}
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Signal(signal)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTwentyColdBootsAndTwentyRestoresInARow(t *testing.T) {
	p := newProject(t).create()
	cache := os.Getenv("XDG_CACHE_HOME")
	for boot := range 40 {
		p.agentbox("stop")
		requireNoProcess(t)
		if boot < 20 {
			t.Setenv("XDG_CACHE_HOME", os.DevNull) // No snapshot can be kept there.
		} else {
			t.Setenv("XDG_CACHE_HOME", cache)
		}
		began := time.Now()
		p.agentbox("start")
		t.Logf("boot %d took %.1f s", boot+1, time.Since(began).Seconds())
		want := fmt.Sprint(boot + 1)
		if got := p.guest("echo >>~/boots; wc -l <~/boots"); got != want {
			t.Fatalf("the guest counts %s boots, want %s", got, want)
		}
	}
}

// The kernel rewrites its scheduler whenever the first CPU limit comes or the last one goes, as with docker run --cpus.
func TestTheKernelSurvivesPatchingItself(t *testing.T) {
	t.Setenv("AGENTBOX_CPUS", "2")
	p := newProject(t).create()
	p.agentbox("exec", "--", "sudo", "sh", "-ec", `cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir limited
		yes | cat >/dev/null 2>&1 &
		for round in $(seq 400); do echo 50000 >limited/cpu.max; echo max >limited/cpu.max; done
		kill $!`)
}

func TestACrashNamesTheConsole(t *testing.T) {
	p := newProject(t).create()
	assert.Contains(t, p.refused("exec", "--", "sudo", "sh", "-c", "echo c >/proc/sysrq-trigger"), machineFile("console.log"))
	requireNoProcess(t)
	assert.Contains(t, read(t, machineFile("console.log")), "Kernel panic")
}

func TestTheJail(t *testing.T) {
	p := newProject(t).create()
	_, qemu := processes()
	process := fmt.Sprintf("/proc/%d", qemu)
	assert.Contains(t, read(t, process+"/status"), "NoNewPrivs:\t1", "CapEff:\t0000000000000000", "Seccomp:\t2")
	// Bubblewrap itself sets PWD.
	if variables := read(t, process+"/environ"); variables != "PWD=/\x00" {
		t.Errorf("QEMU has the variables %q", variables)
	}
	if devices := read(t, process+"/net/dev"); strings.Count(devices, ":") != 1 {
		t.Errorf("QEMU has a network:\n%s", devices)
	}
	for mount := range strings.Lines(read(t, process+"/mounts")) {
		if fields := strings.Fields(mount); strings.HasPrefix(fields[3], "rw") && fields[1] != "/vm/disk.qcow2" && !strings.HasPrefix(fields[1], "/dev/") {
			t.Errorf("QEMU can write to %s", fields[1])
		}
	}
	if _, err := os.Stat(process + "/root" + p.Dir); err == nil {
		t.Error("QEMU sees the project")
	}
	if devices := p.guest("ls /sys/class/net"); devices != "lo" {
		t.Errorf("the guest has the network devices %q", devices)
	}
}

func TestIgnoredFilesAndStashesAreNowhereInTheGuest(t *testing.T) {
	p := newProject(t)
	p.Commit(".gitignore", ".env\n", "Ignore .env")
	p.Commit("public.txt", "MARKER-public", "Add a file that the search must find")
	p.Write(".env", "TOKEN=MARKER-ignored")
	p.Write("public.txt", "MARKER-stashed")
	p.Git("stash")
	p.Write("notes.txt", "MARKER-untracked")
	p.create()
	p.guestFails("git fetch host " + p.Git("rev-parse", "stash"))
	p.guestFails("git -c protocol.version=2 fetch host " + p.Git("rev-parse", "stash"))
	lacks(t, p.guest("git cat-file --batch-all-objects --batch | tr -d '\\0'"), "MARKER-ignored", "MARKER-stashed", "MARKER-untracked")
	p.agentbox("stop")
	disk := read(t, machineFile("disk.qcow2"))
	if !strings.Contains(disk, "MARKER-public") {
		t.Fatal("the search cannot see into the disk")
	}
	lacks(t, disk, "MARKER-ignored", "MARKER-stashed", "MARKER-untracked")
}

func TestTheClockFollowsTheHost(t *testing.T) {
	p := newProject(t).create()
	p.guest("sudo date -s '4 hours ago'")
	seconds, err := strconv.ParseInt(p.guest("date +%s"), 10, 64)
	if off := time.Since(time.Unix(seconds, 0)).Abs(); err != nil || off > time.Hour {
		t.Errorf("the guest is %s off, %v", off, err)
	}
}
