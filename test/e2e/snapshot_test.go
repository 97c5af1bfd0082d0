//go:build e2e && !sbx

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func TestGuestsFromOneSnapshotShareNoSecret(t *testing.T) {
	cache := newFolder(t)
	t.Setenv("XDG_CACHE_HOME", cache)
	const draw = "head -c16 /dev/urandom | base64; cat /proc/sys/kernel/random/boot_id; ssh-keygen -qt ed25519 -N '' -f /dev/shm/key; cut -d' ' -f2 /dev/shm/key.pub"
	first := newProject(t).create().guest(draw)
	snapshots, _ := filepath.Glob(filepath.Join(cache, "agentbox", "snapshots", "*.snapshot"))
	if len(snapshots) != 1 {
		t.Fatalf("the snapshots are %v: %s", snapshots, read(t, machineFile("supervisor.log")))
	}
	p := newProject(t).create()
	lacks(t, p.guest(draw), strings.Fields(first)...)
	if log := read(t, machineFile("supervisor.log")); log != "" {
		t.Errorf("the second guest was not restored: %s", log)
	}
	memory := read(t, snapshots[0])
	assert.Contains(t, memory, "Linux version")
	lacks(t, memory, sandboxName, filepath.Base(p.Dir))

	commit := p.guestCommit("work.txt")
	p.agentbox("stop")
	write(t, snapshots[0], strings.ReplaceAll(memory, "Linux version", "Linux vermin!"))
	assert.Contains(t, p.guest("git rev-parse HEAD"), commit)
	assert.Contains(t, read(t, machineFile("supervisor.log")), "the snapshot is damaged")
	if _, err := os.Stat(snapshots[0]); err == nil {
		t.Error("the damaged snapshot was kept")
	}
}
