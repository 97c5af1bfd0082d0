package guesttool

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/guestconf"
	"agentbox/internal/version"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// guest is a host repository, its clone, and a scratch home around the tool.
type guest struct {
	t           *testing.T
	host, clone gittest.Repo
	home, etc   string
}

func newGuest(t *testing.T, initArgs ...string) guest {
	t.Helper()
	g := guest{t: t, host: gittest.New(t, initArgs...), home: t.TempDir(), etc: t.TempDir()}
	g.clone = g.host.Clone("--origin=host")
	g.configure("Host User", "host@agentbox.example")
	write(t, filepath.Join(g.etc, "briefing"), "# The briefing\n")
	for _, program := range []string{"claude", "codex"} {
		assert.NoError(t, os.WriteFile(filepath.Join(g.etc, program), nil, 0o755))
	}
	// Setting a variable also restores it after the tool has changed it.
	for name, value := range map[string]string{
		"HOME": g.home, "GIT_CONFIG_GLOBAL": filepath.Join(g.home, ".gitconfig"), "PATH": g.etc + ":" + os.Getenv("PATH"),
		"CLAUDE_CONFIG_DIR": "", "CODEX_HOME": "", "ANTHROPIC_API_KEY": "", "IS_SANDBOX": "", "DISABLE_AUTOUPDATER": "",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(g.home)
	return g
}

func (g guest) configure(name, email string) {
	settings, err := json.Marshal(guestconf.Settings{
		Version: guestconf.SettingsVersion, Workspace: g.clone.Dir, HostURL: "file://" + g.host.Dir, UserName: name, UserEmail: email,
	})
	assert.NoError(g.t, err)
	write(g.t, filepath.Join(g.etc, "settings"), string(settings))
}

type result struct {
	status         int
	stdout, stderr string
	// argv and dir describe the program that the tool became, if any.
	argv []string
	dir  string
}

func (g guest) run(argv ...string) result {
	var r result
	var stdout, stderr strings.Builder
	r.status = Tool{
		SettingsFile: filepath.Join(g.etc, "settings"), BriefingFile: filepath.Join(g.etc, "briefing"), Stdout: &stdout, Stderr: &stderr,
		Exec: func(_ string, argv, _ []string) (err error) {
			r.argv = argv
			r.dir, err = os.Getwd()
			return err
		},
	}.Main(g.t.Context(), argv)
	r.stdout, r.stderr = stdout.String(), stderr.String()
	return r
}

// ok runs a command line that must succeed without a warning.
func (g guest) ok(argv ...string) result {
	g.t.Helper()
	r := g.run(argv...)
	if r.status != 0 || r.stderr != "" {
		g.t.Fatalf("%q: status %d\n%s", argv, r.status, r.stderr)
	}
	return r
}

func (g guest) fails(status int, message string, argv ...string) result {
	g.t.Helper()
	r := g.run(argv...)
	if r.status != status || !strings.Contains(r.stderr, message) || r.argv != nil {
		g.t.Fatalf("%q: want status %d and %q, got %+v", argv, status, message, r)
	}
	return r
}

const self = "agentbox-guest"

func write(t *testing.T, path, content string) {
	t.Helper()
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	assert.NoError(t, err)
	return string(content)
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUsage(t *testing.T) {
	g := newGuest(t)
	assert.Contains(t, g.ok(self, "version").stdout, version.Release)
	for _, args := range [][]string{{self, "nonsense"}, {self, "enter"}, {self, "sync", "--hard"}, {guestconf.HostFetch, "extra"}} {
		g.fails(exitUsage, "--help", args...)
	}
}

func TestBadSettingsNameTheFix(t *testing.T) {
	g := newGuest(t)
	for _, settings := range []string{"", `{"version": 99}`, `{"version": 1}`} {
		write(t, filepath.Join(g.etc, "settings"), settings)
		g.fails(exitFailure, "agentbox update", self, "report")
	}
}

func TestEveryEntranceAssertsTheLayout(t *testing.T) {
	g := newGuest(t)
	for _, argv := range [][]string{
		{self, "prepare"}, {self, "enter", "true"}, {self, "sync"}, {"/usr/local/bin/" + guestconf.ClaudeAgent},
		{guestconf.CodexAgent}, {guestconf.HostFetch}, {guestconf.WorkspaceInit},
	} {
		g.clone.Git("remote", "add", "origin", "https://forge.example/project.git")
		g.ok(argv...)
		equal(t, "host", g.clone.Git("remote"))
	}
}

func TestEnter(t *testing.T) {
	g := newGuest(t)
	for _, prefix := range [][]string{{self, "enter"}, {self, "enter", "--"}} {
		argv := []string{"ls", "--help", "--", "$HOME; x", ""}
		r := g.ok(append(prefix, argv...)...)
		equal(t, argv, r.argv)
		equal(t, g.clone.Dir, r.dir)
		equal(t, "", r.stdout)
	}
	g.fails(exitNotFound, "command not found", self, "enter", "no-such-program")
	g.fails(exitNotFound, "command not found", self, "enter", "./no-such-program")
	g.fails(exitNotRunnable, "README.md", self, "enter", "./README.md")
}

func TestABrokenCloneAdmitsTheUserButNoAgent(t *testing.T) {
	for name, damage := range map[string]func(guest){
		"config":   func(g guest) { g.clone.Write(".git/config", "[broken") },
		"no clone": func(g guest) { assert.NoError(t, os.RemoveAll(g.clone.Dir)) },
		"settings": func(g guest) { assert.NoError(t, os.Remove(filepath.Join(g.etc, "settings"))) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			damage(g)
			r := g.run(self, "enter", "sh")
			equal(t, []string{"sh"}, r.argv)
			assert.Contains(t, r.stderr, "warning")
			g.fails(exitFailure, "", guestconf.ClaudeAgent)
			equal(t, "", g.fails(exitFailure, "", self, "report").stdout)
		})
	}
}

func TestOrientTellsTheState(t *testing.T) {
	g := newGuest(t)
	g.host.Commit("a", "a\n", "Add a")
	g.ok(guestconf.HostFetch)
	g.clone.Write("one", "")
	g.clone.Write("dir/two", "")
	assert.Contains(t, g.ok(guestconf.Orient).stdout, "# The briefing", g.clone.Dir, "Branch: trunk", "Remotes: host",
		"Uncommitted: 2 files", "host/trunk at the last fetch: 1 commit")
	g.clone.Git("checkout", "--quiet", "--detach")
	assert.Contains(t, g.ok(guestconf.Orient).stdout, "HEAD is detached")
	g.clone.Git("checkout", "--quiet", "--orphan", "new\u202e")
	if out := g.ok(guestconf.Orient).stdout; strings.Contains(out, "\u202e") || !strings.Contains(out, "Branch: new") {
		t.Errorf("got %q", out)
	}
}
