package guesttool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"agentbox/internal/assert"
	"agentbox/internal/guestconf"
)

func TestPrepareSetsTheIdentity(t *testing.T) {
	g := newGuest(t)
	identity := func() string {
		return g.clone.Git("config", "--global", "user.name") + "|" + g.clone.Git("config", "--global", "user.email")
	}
	g.configure("", "")
	g.ok(self, "prepare")
	equal(t, standInName+"|"+standInEmail, identity())

	const name = "--Zoë \"Z\" $(id)\n[core]"
	g.configure(name, "zoe@agentbox.example")
	g.ok(self, "prepare")
	equal(t, name+"|zoe@agentbox.example", identity())

	g.configure("", "")
	g.ok(self, "prepare")
	equal(t, name+"|zoe@agentbox.example", identity())
}

func TestPrepareKeepsTheUsersFiles(t *testing.T) {
	g := newGuest(t)
	notes := filepath.Join(g.home, "dotfiles", "notes.md")
	write(t, notes, "My notes\n")
	write(t, filepath.Join(g.home, ".claude.json"), "\uFEFF"+`{"big": 12345678901234567890, "projects": {"/other": {"kept": 1}}}`)
	write(t, filepath.Join(g.home, ".claude", "settings.json"), `{"model": "haiku"}`)
	write(t, filepath.Join(g.home, ".codex", "config.toml"), "\uFEFF# My comment\r\n[projects]\r\n[projects.\"/other\"]\r\ntrust_level = \"untrusted\"")
	assert.NoError(t, os.Symlink(notes, filepath.Join(g.home, ".claude", "CLAUDE.md")))

	files := func() []string {
		return []string{read(t, notes), read(t, g.home, ".codex/AGENTS.md"), read(t, g.home, ".claude.json"),
			read(t, g.home, ".claude/settings.json"), read(t, g.home, ".codex/config.toml")}
	}
	g.ok(self, "prepare")
	first := files()
	assert.Contains(t, first[0], "My notes", "# The briefing")
	assert.Contains(t, first[1], "# The briefing")
	assert.Contains(t, first[2], "12345678901234567890", `"kept": 1`, `"hasCompletedOnboarding": true`, g.clone.Dir)
	assert.Contains(t, first[3], "haiku", `"skipDangerousModePermissionPrompt": true`)
	assert.Contains(t, first[4], "# My comment")
	var config codexConfig
	assert.NoError(t, toml.Unmarshal([]byte(first[4]), &config))
	equal(t, codexConfig{CheckForUpdate: new(false), Projects: map[string]codexProject{"/other": {"untrusted"}, g.clone.Dir: {"trusted"}}}, config)

	g.ok(self, "prepare")
	equal(t, first, files())
	equal(t, "", g.clone.Git("status", "--porcelain", "--ignored"))
}

func TestSettingsThatCannotBeExtendedAreLeftAlone(t *testing.T) {
	for _, test := range []struct{ wrapper, file, content string }{
		{guestconf.ClaudeAgent, ".claude.json", `{"oauthAccount": `},
		{guestconf.ClaudeAgent, ".claude.json", `{"projects": []}`},
		{guestconf.CodexAgent, ".codex/config.toml", "model = "},
		{guestconf.CodexAgent, ".codex/config.toml", "projects = {}"},
	} {
		g := newGuest(t)
		write(t, filepath.Join(g.home, test.file), test.content)
		r := g.run(test.wrapper)
		assert.Contains(t, r.stderr, test.file+" is left as it is")
		equal(t, test.content, read(t, g.home, test.file))
		equal(t, true, r.argv != nil)
	}
}

func TestTheBriefingNeverLandsInTheProject(t *testing.T) {
	g := newGuest(t)
	t.Setenv("CODEX_HOME", filepath.Join(g.clone.Dir, ".codex"))
	assert.NoError(t, os.Mkdir(filepath.Join(g.home, ".claude"), 0o755))
	assert.NoError(t, os.Symlink(filepath.Join(g.clone.Dir, "README.md"), filepath.Join(g.home, ".claude", "CLAUDE.md")))
	equal(t, 2, strings.Count(g.run(self, "prepare").stderr, "lies in the project"))
	equal(t, "", g.clone.Git("status", "--porcelain"))
}

func TestWrappersPassTheirArguments(t *testing.T) {
	g := newGuest(t)
	const bypass = "--dangerously-bypass-approvals-and-sandbox"
	for typed, want := range map[string]string{
		"claude-agent":                        "claude --dangerously-skip-permissions",
		"claude-agent --help":                 "claude --dangerously-skip-permissions --help",
		"claude-agent help -p $x":             "claude --dangerously-skip-permissions help -p $x",
		"claude-agent --permission-mode=plan": "claude --permission-mode=plan",
		"codex-agent exec -- -s":              "codex " + bypass + " --no-daemon exec -- -s",
		"codex-agent -s read-only":            "codex --no-daemon -s read-only",
		"codex-agent --no-daemon --yolo":      "codex --no-daemon --yolo",
	} {
		equal(t, strings.Fields(want), g.ok(strings.Fields(typed)...).argv)
	}
}

func TestWrappersWorkWhereTheUserIs(t *testing.T) {
	g := newGuest(t)
	equal(t, g.clone.Dir, g.ok(guestconf.CodexAgent).dir)
	elsewhere := t.TempDir()
	t.Chdir(elsewhere)
	equal(t, elsewhere, g.ok(guestconf.CodexAgent).dir)
	assert.Contains(t, read(t, g.home, ".codex/config.toml"), elsewhere)
}

func TestWrappersDropOnlyTheHostsKeys(t *testing.T) {
	g := newGuest(t)
	t.Setenv("OPENAI_API_KEY", "proxy-managed")
	t.Setenv("ANTHROPIC_API_KEY", "made-up-01234567890123456789")
	g.ok(guestconf.ClaudeAgent)
	_, kept := os.LookupEnv("OPENAI_API_KEY")
	equal(t, false, kept)
	equal(t, "made-up-01234567890123456789", os.Getenv("ANTHROPIC_API_KEY"))
	assert.Contains(t, read(t, g.home, ".claude.json"), `"01234567890123456789"`)
}

func TestCodexWithoutALoginLeadsToDeviceAuth(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "CODEX_API_KEY"} {
		t.Setenv(name, "")
	}
	g := newGuest(t)
	leads := func(args ...string) bool {
		return strings.Contains(strings.Join(g.run(append([]string{guestconf.CodexAgent}, args...)...).argv, " "), "login --device-auth")
	}
	equal(t, []bool{true, true, false, false}, []bool{leads(), leads("login"), leads("login", "status"), leads("exec", "hello")})
	write(t, filepath.Join(g.home, ".codex", "auth.json"), "{}")
	equal(t, false, leads())
}
