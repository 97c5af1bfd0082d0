package guesttool

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/assert"
	"agentbox/internal/git"
	"agentbox/internal/gittest"
)

func subjects(repo gittest.Repo) string {
	return strings.ReplaceAll(repo.Git("log", "--reverse", "--format=%s"), "\n", ", ")
}

// state is all that a command which changes nothing must leave as it is.
func state(repo gittest.Repo) []string {
	return []string{repo.Git("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--show-stash"), repo.Git("diff"), repo.Git("for-each-ref", localBranches)}
}

// conflict runs a git command that must stop at a conflict.
func conflict(t *testing.T, repo gittest.Repo, args ...string) {
	t.Helper()
	if err := (git.Repo{Dir: repo.Dir}).Do(t.Context(), args...); !git.Exited(err, 1) {
		t.Fatalf("git %q: %v", args, err)
	}
}

func (g guest) squashOnHost() {
	g.host.Git("fetch", "--quiet", g.clone.Dir, "HEAD")
	g.host.Git("merge", "--quiet", "--squash", "FETCH_HEAD")
	g.host.Git("commit", "--quiet", "--message=Squashed")
}

func TestSyncFetchesAndMovesNoBranch(t *testing.T) {
	g := newGuest(t)
	g.host.Git("branch", "gone")
	assert.Contains(t, g.ok(self, "sync").stdout, "has every commit")
	g.host.Git("branch", "--delete", "gone")
	before, id := g.clone.Git("rev-parse", "HEAD"), g.host.Commit("a", "a\n", "Host")
	assert.Contains(t, g.ok(self, "sync").stdout, "1 commit behind", "git merge --ff-only host/trunk")
	equal(t, before+"\n"+id, g.clone.Git("rev-parse", "HEAD", "host/trunk"))
	equal(t, "", g.clone.Git("for-each-ref", hostBranches+"gone"))
	g.clone.Commit("b", "b\n", "Guest")
	assert.Contains(t, g.ok(self, "sync").stdout, "agentbox sync --rebase")
}

func TestRebase(t *testing.T) {
	twoEdits := func(g guest) string {
		g.clone.Commit("a", "1\n", "One")
		return g.clone.Commit("a", "2\n", "Two")
	}
	for name, test := range map[string]struct {
		arrange func(guest) (flags []string)
		want    string
	}{
		"diverged": {func(g guest) []string {
			g.host.Commit("h", "h\n", "Host")
			return nil
		}, "Host, New"},
		"a branch that the host lacks": {func(g guest) []string {
			g.clone.Git("switch", "--quiet", "--create", "feature/$x")
			g.host.Git("switch", "--quiet", "--create", "develop")
			g.host.Commit("h", "h\n", "Host")
			return nil
		}, "Host, New"},
		"a named branch": {func(g guest) []string {
			g.host.Git("switch", "--quiet", "--create", "develop")
			g.host.Commit("h", "h\n", "Host")
			return []string{"--onto", "develop"}
		}, "Host, New"},
		"tags named like the branches": {func(g guest) []string {
			g.clone.Git("tag", "trunk")
			g.clone.Git("tag", "host/trunk")
			g.host.Commit("h", "h\n", "Host")
			return nil
		}, "Host, New"},
		"squashed": {func(g guest) []string {
			accepted := twoEdits(g)
			g.squashOnHost()
			return []string{"--accepted", accepted}
		}, "Squashed, New"},
		"squashed, then edited": {func(g guest) []string {
			accepted := twoEdits(g)
			g.squashOnHost()
			g.host.Commit("a", "better\n", "Edited")
			return []string{"--accepted", accepted}
		}, "Squashed, Edited, New"},
		"squashed, and the agent merged the host since": {func(g guest) []string {
			accepted := twoEdits(g)
			g.squashOnHost()
			g.host.Commit("h", "1\n", "Host")
			g.clone.Git("pull", "--quiet", "--no-rebase", "--no-edit")
			g.host.Commit("h", "2\n", "Again")
			return []string{"--accepted", accepted}
		}, "Squashed, Host, Again, New"},
		"squashed, and synced before": {func(g guest) []string {
			accepted := twoEdits(g)
			g.squashOnHost()
			g.ok(self, "sync", "--rebase", "--accepted", accepted)
			g.host.Commit("h", "h\n", "Host")
			return []string{"--accepted", accepted, "--accepted", strings.Repeat("a", 40)}
		}, "Squashed, Host, New"},
		"merged, then amended": {func(g guest) []string {
			accepted := twoEdits(g)
			g.host.Git("pull", "--quiet", "--ff-only", g.clone.Dir, "HEAD")
			g.host.Write("a", "amended\n")
			g.host.Git("commit", "--quiet", "--all", "--amend", "--message=Amended")
			return []string{"--accepted", accepted}
		}, "One, Amended, New"},
		"the host's history was rewritten": {func(g guest) []string {
			g.host.Commit("leak", "x\n", "Leak")
			g.clone.Git("pull", "--quiet", "--ff-only")
			g.host.Git("reset", "--quiet", "--hard", "HEAD~")
			g.host.Commit("h", "h\n", "Host")
			return nil
		}, "Host, New"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			flags := test.arrange(g)
			old := g.clone.Commit("new", "new\n", "New")
			g.clone.Write("untracked", "kept")
			assert.Contains(t, g.ok(append([]string{self, "sync", "--rebase"}, flags...)...).stdout, "1 commit on top", old[:12])
			equal(t, "Start the project, "+test.want, subjects(g.clone))
			equal(t, g.host.Git("rev-parse", "HEAD"), g.clone.Git("rev-parse", "HEAD~"))
			equal(t, "?? untracked", g.clone.Git("status", "--porcelain"))
		})
	}
}

func TestAConflictLeavesTheBranchAsItWas(t *testing.T) {
	g := newGuest(t)
	accepted := g.clone.Commit("a", "1\n", "One")
	g.squashOnHost()
	g.host.Commit("a", "host\n", "Host")
	g.clone.Commit("b", "b\n", "Fine")
	g.clone.Commit("a", "guest\n", "Clash")
	g.ok(self, "sync")
	before := state(g.clone)
	r := g.fails(exitFailure, "conflicts in a,", self, "sync", "--rebase", "--accepted", accepted)
	equal(t, before, state(g.clone))

	_, hint, _ := strings.Cut(r.stderr, ": git ")
	args, err := shellquote.Split(hint)
	assert.NoError(t, err)
	conflict(t, g.clone, args...)
	equal(t, "Start the project, Squashed, Host, Fine", subjects(g.clone))
}

func TestRebaseRefuses(t *testing.T) {
	for message, arrange := range map[string]func(guest){
		"uncommitted changes":   func(g guest) { g.clone.Write("README.md", "edited") },
		"HEAD is detached":      func(g guest) { g.clone.Git("checkout", "--quiet", "--detach") },
		"a merge is under way":  func(g guest) { conflict(t, g.clone, "merge", "host/trunk") },
		"a rebase is under way": func(g guest) { conflict(t, g.clone, "rebase", "host/trunk") },
		"the rebase failed":     func(g guest) { g.clone.Write("h", "untracked, and in the way") },
		"none checked out": func(g guest) {
			g.clone.Git("switch", "--quiet", "--create", "feature")
			g.host.Git("checkout", "--quiet", "--detach")
		},
	} {
		t.Run(message, func(t *testing.T) {
			g := newGuest(t)
			g.host.Commit("a", "host\n", "Host")
			g.host.Commit("h", "h\n", "More")
			g.clone.Commit("a", "guest\n", "Guest")
			g.ok(self, "sync")
			arrange(g)
			before := state(g.clone)
			g.fails(exitFailure, message, self, "sync", "--rebase")
			equal(t, before, state(g.clone))
		})
	}
}

func TestSyncRefusesBadNames(t *testing.T) {
	g := newGuest(t)
	g.fails(exitUsage, "a commit's id", self, "sync", "--rebase", "--accepted=HEAD")
	g.fails(exitFailure, "no branch", self, "sync", "--rebase", "--onto=trunk~1")
}
