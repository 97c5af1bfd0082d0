// Package hostmcp drives `agentbox mcp` with the official SDK's client, on the fake sbx.
package hostmcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentbox/internal/fakesbx/sbxtest"
	"agentbox/internal/gittest"
)

// programs is filled before any test runs.
var programs string

func TestMain(m *testing.M) {
	var err error
	programs, err = sbxtest.Build("agentbox/cmd/agentbox", "agentbox/cmd/agentbox-guest")
	defer os.RemoveAll(programs)
	if err != nil {
		panic(err)
	}
	gittest.Main(m)
}

type host struct {
	gittest.Repo
	t    *testing.T
	home string
	env  []string
}

// newHost registers a new project as the workspace "shop".
func newHost(t *testing.T, options ...string) host {
	t.Parallel()
	fake := sbxtest.Install(t, programs, "0.54.1")
	h := host{Repo: gittest.New(t), t: t, home: t.TempDir()}
	h.env = []string{"HOME=" + h.home, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + filepath.Dir(fake.Program) + ":" + os.Getenv("PATH")}
	h.agentbox(append([]string{"workspace", "add", "--name", "shop"}, options...)...)
	return h
}

func (h host) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(programs, "agentbox"), args...)
	cmd.Dir, cmd.Env = h.Dir, h.env
	return cmd
}

func (h host) agentbox(args ...string) string {
	h.t.Helper()
	output, err := h.command(args...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return string(output)
}

func (h host) awaitNoCopy() {
	h.t.Helper()
	eventually(h.t, "the copies' removal", func() bool { return !strings.Contains(h.agentbox("status", "--all"), "-copy-") })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.2000q, want %q", got, want)
	}
}
