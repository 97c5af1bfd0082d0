package gitlayout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/gittest"
)

const hostURL = "git://host.test/host"

func mustAssert(t *testing.T, clone gittest.Repo) {
	t.Helper()
	if err := Assert(t.Context(), clone.Dir, hostURL); err != nil {
		t.Fatal(err)
	}
}

func TestAssertLeavesOneRemote(t *testing.T) {
	clone := gittest.New(t).Clone()
	clone.Git("remote", "add", "Up.stream", "https://forge.test/a")
	clone.Git("remote", "add", "host", hostURL)
	clone.Git("config", "remote.host.pushurl", "https://forge.test/a")
	clone.Git("config", "remote.pushDefault", "origin")
	clone.Git("config", "branch.a.b.pushRemote", "https://forge.test/a")
	clone.Git("config", "branch.kept.remote", "host")
	clone.Git("update-ref", "refs/remotes/host/trunk", "HEAD")
	mustAssert(t, clone)

	want := "branch.kept.remote host\nremote.host.url " + hostURL + "\nremote.host.fetch " + hostRefspec
	if got := clone.Git("config", "--get-regexp", `^(remote|branch)\.`); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := clone.Git("for-each-ref", "--format=%(refname)", "refs/remotes"); got != "refs/remotes/host/trunk" {
		t.Errorf("tracking refs: %s", got)
	}

	t.Setenv("PATH", t.TempDir())
	mustAssert(t, clone) // A layout that is right needs no git.
}

func TestAssertSeesEverySpelling(t *testing.T) {
	for _, text := range []string{
		"[remote.origin]\nurl = https://forge.test/a\n",
		"[REMOTE \"origin\"] URL = https://forge.test/a\n",
		"[remote \"HOST\"]\r\n\turl = https://forge.test/a\r\n",
		"[remote \"host\"]\nurl = https://forge.test/a\n",
	} {
		clone := gittest.New(t)
		mustAssert(t, clone)
		existing, err := os.ReadFile(filepath.Join(clone.Dir, ".git", "config"))
		if err != nil {
			t.Fatal(err)
		}
		clone.Write(".git/config", string(existing)+text)
		err = Assert(t.Context(), clone.Dir, hostURL)
		if remotes := clone.Git("remote", "--verbose"); err == nil && strings.Contains(remotes, "forge.test") {
			t.Errorf("%q silently left %s", text, remotes)
		}
	}
}

func TestAssertReportsWhatItCannotMend(t *testing.T) {
	for name, damage := range map[string]func(gittest.Repo){
		"included remote": func(clone gittest.Repo) {
			clone.Write(".git/more", "[remote \"origin\"]\nurl = https://forge.test/a\n")
			clone.Git("config", "include.path", "more")
		},
		"locked config": func(clone gittest.Repo) {
			clone.Git("remote", "add", "origin", "https://forge.test/a")
			clone.Write(".git/config.lock", "")
		},
		"no repository": func(clone gittest.Repo) { _ = os.RemoveAll(filepath.Join(clone.Dir, ".git")) },
		"no config or HEAD": func(clone gittest.Repo) {
			_ = os.Remove(filepath.Join(clone.Dir, ".git", "config"))
			_ = os.Remove(filepath.Join(clone.Dir, ".git", "HEAD"))
		},
	} {
		outer := gittest.New(t)
		clone := gittest.NewAt(t, filepath.Join(outer.Dir, "clone"))
		mustAssert(t, clone)
		damage(clone)
		if err := Assert(t.Context(), clone.Dir, hostURL); err == nil || outer.Git("remote") != "" {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
