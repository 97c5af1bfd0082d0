//go:build e2e

package main

import (
	"bytes"
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentbox/internal/agentpkg"
	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/guestconf"
	"agentbox/internal/scriptedmodel"
)

const (
	jailedVariable = "AGENTBOX_TEST_JAILED"
	workspace      = `/projects/my "pro.ject" é`
	hostDir        = "/projects/host"
	briefingLine   = "Your work leaves only as commits"
)

// TestRealAgents runs itself again in a jail that is laid out like a guest and
// has no network but its own loopback.
func TestRealAgents(t *testing.T) {
	if os.Getenv(jailedVariable) != "" {
		testInJail(t)
		return
	}
	root := guestFiles(t)
	self, err := os.Executable()
	assert.NoError(t, err)
	for _, uid := range []string{"1000", "0"} {
		t.Run("uid "+uid, func(t *testing.T) {
			args := []string{"--unshare-all", "--die-with-parent", "--uid", uid, "--gid", uid, "--proc", "/proc", "--dev", "/dev"}
			for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
				args = append(args, "--ro-bind", dir, dir)
			}
			for _, dir := range []string{"/usr/local", "/opt", "/etc"} {
				args = append(args, "--ro-bind", root+dir, dir)
			}
			args = append(args, "--dir", "/tmp", "--dir", "/home/agent", "--ro-bind", self, "/test", "--chdir", "/", "/test", "-test.run=^TestRealAgents$", "-test.v")
			jail := exec.CommandContext(t.Context(), "bwrap", args...)
			jail.Env = []string{jailedVariable + "=1", "HOME=/home/agent", "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "SHELL=/bin/bash"}
			out, err := jail.CombinedOutput()
			t.Logf("%s", out)
			assert.NoError(t, err)
		})
	}
}

// guestFiles returns a tree with what a template and the host put into a guest.
func guestFiles(t *testing.T) string {
	root, binary := t.TempDir(), filepath.Join(t.TempDir(), "agentbox-guest")
	run(t, "env", "CGO_ENABLED=0", "go", "build", "-o", binary, ".")
	cache, err := os.UserCacheDir()
	assert.NoError(t, err)
	for _, agent := range []agentpkg.Package{agentpkg.Claude(), agentpkg.Codex()} {
		archive, err := agent.Fetch(t.Context(), filepath.Join(cache, "agentbox-dev"))
		assert.NoError(t, err)
		assert.NoError(t, agent.Install(t.Context(), archive, root))
	}
	var files bytes.Buffer
	assert.NoError(t, guestconf.Archive(&files, binary, guestconf.Settings{
		Name: "project-agent", Workspace: workspace, HostURL: hostDir, UserName: "Host User", UserEmail: "user@agentbox.example",
	}))
	unpack := exec.CommandContext(t.Context(), "tar", "-x", "-C", root)
	unpack.Stdin = &files
	assert.NoError(t, unpack.Run())
	return root
}

func testInJail(t *testing.T) {
	gittest.NewAt(t, hostDir).Git("clone", "--quiet", hostDir, workspace)
	clone := gittest.At(t, workspace)
	for _, point := range []func(string) scriptedmodel.Agent{scriptedmodel.Claude, scriptedmodel.Codex} {
		wrapper := point("").Wrapper
		turn := func(name string, converse func(*testing.T, scriptedmodel.Agent)) {
			t.Run(wrapper+"/"+name, func(t *testing.T) {
				firstBoot(t)
				clone.Git("remote", "add", "origin", "https://forge.example/project.git")
				subject := wrapper + " " + name
				model := scriptedmodel.New(scriptedmodel.Script{Command: "git commit --allow-empty -m '" + subject + "'", Answer: "All committed."})
				server := httptest.NewServer(model)
				defer server.Close()
				converse(t, point(server.URL))

				if got := clone.Git("log", "-1", "--format=%an: %s"); got != "Host User: "+subject {
					t.Errorf("the last commit is %q", got)
				}
				if got := clone.Git("log", "--format=%s"); strings.Count(got, subject) != 1 {
					t.Errorf("the command did not run exactly once:\n%s", got)
				}
				if !model.Saw(briefingLine) || !model.Saw("Branch: trunk") {
					t.Error("the model was not briefed")
				}
				if !slices.ContainsFunc(model.Requests(), func(r scriptedmodel.Request) bool { return strings.Contains(r.Output, subject) }) {
					t.Error("the model did not get the command's output")
				}
				if got := clone.Git("remote") + clone.Git("status", "--porcelain", "--ignored"); got != "host" {
					t.Errorf("remotes and changes: %q", got)
				}
			})
		}
		turn("headless", func(t *testing.T, agent scriptedmodel.Agent) {
			if out := run(t, agent.Prompt("Commit, please")...); !strings.Contains(out, "All committed.") {
				t.Errorf("got %q", out)
			}
		})
		turn("interactive", func(t *testing.T, agent scriptedmodel.Agent) {
			screen := openTerminal(t, append(agent.Interactive(), "--", "Commit, please"))
			screen.waitFor("All committed.")
		})
	}
	for wrapper, login := range map[string]string{guestconf.ClaudeAgent: "/login", guestconf.CodexAgent: "Sign in with"} {
		t.Run(wrapper+"/asks only for a login", func(t *testing.T) {
			firstBoot(t)
			openTerminal(t, []string{"env", "ANTHROPIC_API_KEY=proxy-managed", "OPENAI_API_KEY=proxy-managed", wrapper}).waitFor(login)
		})
	}
}

func firstBoot(t *testing.T) {
	home, err := os.MkdirTemp("/home/agent", "")
	assert.NoError(t, err)
	t.Setenv("HOME", home)
	run(t, guestconf.Binary, "prepare")
}

type terminal struct {
	t    *testing.T
	tmux []string
}

func openTerminal(t *testing.T, argv []string) terminal {
	screen := terminal{t, []string{"tmux", "-S", filepath.Join(os.Getenv("HOME"), "tmux")}}
	run(t, slices.Concat(screen.tmux, []string{"set", "-g", "remain-on-exit", "on", ";", "new-session", "-d", "-x", "160", "-y", "50", guestconf.Binary, "enter"}, argv)...)
	t.Cleanup(func() { run(t, append(screen.tmux, "kill-session")...) })
	return screen
}

// waitFor presses no key, so any question keeps the text from appearing.
func (s terminal) waitFor(text string) {
	s.t.Helper()
	var shown string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if shown = run(s.t, append(s.tmux, "capture-pane", "-p")...); strings.Contains(shown, text) {
			return
		}
	}
	s.t.Fatalf("%q did not appear on:\n%s", text, shown)
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}
