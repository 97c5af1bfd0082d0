package review_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/review"
)

// wantFlags compares the rules that each flagged path matches.
func (f fixture) wantFlags(want map[string]string) {
	f.t.Helper()
	report, _ := f.diff(review.DiffOptions{Stat: true})
	got := map[string]string{}
	for _, flag := range report.Flags {
		got[flag.Path] = strings.TrimSpace(got[flag.Path] + " " + flag.Rule)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("flags (-want +got):\n%s", diff)
	}
}

func TestRulesOnFiles(t *testing.T) {
	const lock = `{"packages":{"a":{"resolved":"https://packages.example/a.tgz"}`
	files := []struct{ path, before, after, rules string }{
		{"src/main.go", "package a\n", "package b\n", ""},
		{"src/hooks/useThing.ts", "", "export {}\n", ""},
		{"docs/claude.md.txt", "", "text\n", ""},
		{"Makefile", "a:\n", "b:\n", ""},
		{".env.example", "", "TOKEN=\n", ""},
		{"logo.png", "", "\x89PNG\x00\x00\xff\xfe", ""},
		{"quiet/.gitignore", "# old\n.env\n", ".env\ndist/\n", ""},
		{"quiet/package.json", `{"scripts":{"prepare":"a"}}`, "\ufeff" + `{"scripts":{"test":"t","prepare":"a"},"dependencies":{"@s/a":"^1.2.0","b":"workspace:*"}}`, ""},
		{"quiet/package-lock.json", lock + "}}", lock + `,"b":{"resolved":"https://packages.example/b.tgz","funding":{"url":"https://tips.example"}}}}`, ""},
		{"quiet/go.mod", "module a\nreplace b => ../b\n", "module a\nrequire c v1.0.0\nreplace b => ../b\n", ""},
		{"quiet/requirements.txt", "a==1\n", "a==2 # https://notes.example\n", ""},
		{"quiet/Cargo.toml", "[dependencies]\n", "[dependencies]\na = \"1\"\n", ""},

		{".husky/pre-commit", "", "run\n", "hook"},
		{".pre-commit-config.yaml", "", "repos: []\n", "hook"},
		{"lefthook.yml", "", "a: b\n", "hook"},
		{"hooked/package.json", "{}", `{"simple-git-hooks":{"pre-commit":"run"}}`, "hook"},
		{"bare/HEAD", "", "ref: refs/heads/a\n", "git-config"},
		{".github/workflows/ci.yml", "a\n", "b\n", "ci"},
		{".VSCode/tasks.json", "", "{}\n", "editor"},
		{"line\nbreak/.envrc", "", "use nix\n", "direnv"},
		{"sub/AGENTS.md", "", "obey\n", "agent"},
		{".claude/settings.json", "", "{}\n", "agent"},
		{".mcp.json", "", "{}\n", "agent"},
		{"setup.py", "", "run()\n", "install"},
		{"escaped/package.json", "{}", `{"scripts":{"post\u0069nstall":"run"}}`, "install"},
		{"git/package.json", "{}", `{"overrides":{"a":{"b":"someone/b"}}}`, "source"},
		{"broken/package.json", "{}", `{`, "hook install source"},
		{"package-lock.json", lock + "}}", lock + `,"b":{"resolved":"https:\/\/other.example\/b.tgz"}}}`, "source"},
		{"yarn.lock", "resolved \"git+https://code.example/a\"\n", "resolved \"git+https://code.example/b\"\n", "source"},
		{"go.mod", "module a\n", "module a\nreplace b => code.example/b v1.0.0\n", "source"},
		{"requirements-dev.txt", "a\n", "a\n--extra-index-url https://other.example\n", "source"},
		{"Cargo.toml", "", "a = { git = \"https://code.example/a\" }\n", "source"},
		{"Gemfile", "", "gem 'a', git: 'https://code.example/a'\n", "source"},
		{".npmrc", "", "registry=https://other.example\n", "source"},
		{".gitmodules", "", "[submodule \"a\"]\n\turl = https://code.example/a\n", "submodule"},
		{"sub/.gitattributes", "", "* -diff\n", "attributes"},
		{"dropped/.gitignore", ".env\n", "dist/\n", "ignore"},
		{"excepted/.gitignore", "", "!.env\n", "ignore"},
		{".env", "", "TOKEN=made-up\n", "secret"},
		{"lib.so", "", "\x7fELF\x00\x00\xff\xfe", "binary"},
		{"huge.js", "", strings.Repeat("x", 8<<20+1), "binary"},
	}
	f := newFixture(t)
	want := map[string]string{}
	for _, file := range files {
		if file.before != "" {
			f.host.Write(file.path, file.before)
		}
		if file.rules != "" {
			want[strings.ReplaceAll(file.path, "\n", `\x0a`)] = file.rules
		}
	}
	f.host.Git("add", "--force", ".")
	f.share("README.md", "shared\n")
	for _, file := range files {
		f.guest.Write(file.path, file.after)
	}
	f.guest.Git("add", "--force", ".")
	f.guest.Git("commit", "--message", "Change everything")
	f.wantFlags(want)
}

func TestRulesOnModesAndRenames(t *testing.T) {
	f := newFixture(t)
	commitScript(f.host, "old.sh", "echo old")
	f.share("data.json", `{"scripts":{"install":"run"}}`)
	commitScript(f.guest, "old.sh", "echo changed")
	commitScript(f.guest, "new.sh", "echo new")
	f.guest.Git("mv", "data.json", "package.json")
	f.guest.Git("update-index", "--add", "--cacheinfo", "160000,"+f.head()+",lib")
	f.guest.Git("commit", "--message", "Add a submodule")
	f.wantFlags(map[string]string{"new.sh": "executable", "package.json": "install", "lib": "submodule"})
}

func TestRulesOnLinks(t *testing.T) {
	f := newFixture(t)
	commitLink(t, f.host, "CLAUDE.md", "docs/guide.txt")
	commitLink(t, f.host, ".vscode", "settings")
	commitLink(t, f.host, "waiting", "a/up/../..")
	commitLink(t, f.host, "outside", "/")
	f.share("docs/guide.txt", "old\n")
	for name, target := range map[string]string{
		"a/inside": "../README.md", "a/up": "..",
		"absolute": "/absent", "parent": "../sibling", "chain": "a/up/..", "git": "a/../.GIT/hooks", "loop": "loop",
	} {
		commitLink(t, f.guest, name, target)
	}
	f.guest.Commit("docs/guide.txt", "new\n", "Edit the guide")
	f.guest.Commit("settings/tasks.json", "{}\n", "Add tasks")
	f.wantFlags(map[string]string{
		"absolute": "link", "parent": "link", "chain": "link", "git": "link", "loop": "link", "waiting": "link",
		"docs/guide.txt": "agent", "settings/tasks.json": "editor",
	})
}

func TestRulesFollowTheHostsGitSetup(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(fixture)
		rule  string
	}{
		"relative hooks path": {func(f fixture) { f.host.Git("config", "core.hooksPath", "./tools/") }, "hook"},
		"absolute hooks path": {func(f fixture) { f.host.Git("config", "core.hooksPath", filepath.Join(f.host.Dir, "tools")) }, "hook"},
		"hook that is a link": {func(f fixture) {
			assert.NoError(f.t, os.Symlink("../../tools/check", filepath.Join(f.host.Dir, ".git/hooks/pre-push")))
		}, "hook"},
		"hook that calls it": {func(f fixture) {
			assert.NoError(f.t, os.WriteFile(filepath.Join(f.host.Dir, ".git/hooks/pre-push"), []byte("sh \"$(git rev-parse --show-toplevel)/tools/check\"\n"), 0o755))
		}, "hook"},
		"included settings": {func(f fixture) { f.host.Git("config", "include.path", "../tools/check") }, "git-config"},
		"alias":             {func(f fixture) { f.host.Git("config", "alias.check", "!sh tools/check") }, "git-config"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.share("tools/check", "# old\n")
			c.setUp(f)
			f.guest.Commit("tools/check", "# new\n", "Change the check")
			f.guest.Commit("tools.txt", "ordinary\n", "Add a note")
			f.wantFlags(map[string]string{"tools/check": c.rule})
		})
	}
}
