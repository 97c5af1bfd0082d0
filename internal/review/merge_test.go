package review_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/project"
	"agentbox/internal/review"
)

var modes = map[string]review.Mode{"fast-forward": review.FastForward, "no-ff": review.NoFastForward, "squash": review.Squash}

func TestMergeTakesTheReviewedCommit(t *testing.T) {
	f := newFixture(t)
	commit := f.guest.Commit("a.txt", "a\n", "Add a")
	f.diff(review.DiffOptions{})
	assert.Contains(t, f.merge(review.MergeOptions{}).String(), "1 commit", "fast-forwarded trunk")
	if f.head() != commit || f.read("a.txt") != "a\n" {
		t.Errorf("the host is at %s, want %s and its file", f.head(), commit)
	}
	assert.Contains(t, f.merge(review.MergeOptions{}).String(), "Already up to date")

	// The diff is spent: it does not hold back the next round.
	f.guest.Commit("b.txt", "b\n", "Add b")
	f.merge(review.MergeOptions{})
}

func TestMergeStopsIfTheBranchMovedSinceTheDiff(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("a.txt", "a\n", "Add a")
	f.diff(review.DiffOptions{})
	f.guest.Commit("b.txt", "b\n", "Slip in b")
	f.refuse(review.MergeOptions{Yes: true}, review.ErrMoved, "agentbox diff")
	f.diff(review.DiffOptions{})
	f.merge(review.MergeOptions{})
}

func TestMergeStopsIfTheHostDroppedCommitsSinceTheDiff(t *testing.T) {
	f := newFixture(t)
	f.share("mistake.txt", "oops\n")
	f.guest.Commit("a.txt", "a\n", "Add a")
	f.diff(review.DiffOptions{})
	f.host.Git("reset", "--hard", "HEAD~")
	f.refuse(review.MergeOptions{}, review.ErrMoved, "1 commit that it did not show")
}

func TestFlaggedChangesNeedAPatchOrConsent(t *testing.T) {
	answer := func(yes bool) func(string) (bool, error) {
		return func(question string) (bool, error) { return yes && strings.Contains(question, ".envrc"), nil }
	}
	for name, consent := range map[string]func(fixture) review.MergeOptions{
		"yes":     func(fixture) review.MergeOptions { return review.MergeOptions{Yes: true} },
		"confirm": func(fixture) review.MergeOptions { return review.MergeOptions{Confirm: answer(true)} },
		"diff, then stat": func(f fixture) review.MergeOptions {
			f.diff(review.DiffOptions{})
			f.diff(review.DiffOptions{Stat: true})
			return review.MergeOptions{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.guest.Commit(".envrc", "echo one\n", "Add direnv")
			f.refuse(review.MergeOptions{}, review.ErrUnreviewed, ".envrc", "--yes")
			f.refuse(review.MergeOptions{Confirm: answer(false)}, review.ErrUnreviewed)
			f.diff(review.DiffOptions{})
			f.guest.Commit(".envrc", "echo two\n", "Change direnv")
			f.diff(review.DiffOptions{Stat: true})
			f.refuse(review.MergeOptions{}, review.ErrUnreviewed)
			f.merge(consent(f))
		})
	}
}

func TestMergeStopsIfTheHostSwitchesDuringTheQuestion(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit(".envrc", "echo\n", "Add direnv")
	f.refuse(review.MergeOptions{Confirm: func(string) (bool, error) {
		f.host.Git("switch", "--create", "other")
		return true, nil
	}}, nil, "changed meanwhile")
}

func TestDivergedBranches(t *testing.T) {
	for mode, parents := range map[string]int{"no-ff": 2, "squash": 1} {
		t.Run(mode, func(t *testing.T) {
			f := newFixture(t)
			f.guest.Commit("a.txt", "a\n", "Add a")
			f.guest.Commit("b.txt", "b\n", "Add b")
			f.host.Commit("host.txt", "host\n", "Work on the host")
			f.host.Write("README.md", "an edit in progress\n")
			f.refuse(review.MergeOptions{}, review.ErrDiverged, "--no-ff", "--squash", "sync --rebase")
			f.merge(review.MergeOptions{Mode: modes[mode]})
			if got := len(strings.Fields(f.host.Git("log", "-1", "--format=%P"))); got != parents {
				t.Errorf("the commit has %d parents, want %d", got, parents)
			}
			assert.Contains(t, f.read("a.txt")+f.read("b.txt")+f.read("host.txt")+f.read("README.md"), "a\nb\nhost\nan edit")
			f.host.Git("fsck", "--connectivity-only")
		})
	}
}

func TestAConflictLeavesTheHostAlone(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("README.md", "guest\n", "Edit in the guest")
	f.host.Commit("README.md", "host\n", "Edit on the host")
	_, text := f.diff(review.DiffOptions{})
	assert.Contains(t, text, "conflicts with your trunk in: README.md", "-# project\n+guest")
	f.refuse(review.MergeOptions{Mode: review.NoFastForward}, review.ErrConflict, "README.md", "sync --rebase")
	f.refuse(review.MergeOptions{Mode: review.Squash}, review.ErrConflict)
	absent(t, filepath.Join(f.host.Dir, ".git", "MERGE_HEAD"))
}

func TestUnrelatedHistoriesAreShownButNotMerged(t *testing.T) {
	f := newFixture(t)
	f.guest.Git("switch", "--orphan", "fresh")
	f.guest.Commit("a.txt", "a\n", "Start again")
	_, text := f.diff(review.DiffOptions{Branch: "fresh"})
	assert.Contains(t, text, "shares no history", "-# project")
	f.refuse(review.MergeOptions{Branch: "fresh", Mode: review.Squash}, review.ErrDiverged)
}

func TestMergeOverwritesNothingOfTheUsers(t *testing.T) {
	cases := map[string]struct {
		mine, theirs string
		prepare      []string
	}{
		"ignored file":                 {mine: ".env", theirs: ".env"},
		"ignored folder under a file":  {mine: "cache/data", theirs: "cache"},
		"ignored file under a folder":  {mine: ".env", theirs: ".env/x"},
		"untracked file":               {mine: "notes.txt", theirs: "notes.txt"},
		"edit":                         {mine: "README.md", theirs: "README.md"},
		"staged edit":                  {"README.md", "README.md", []string{"add", "README.md"}},
		"edit with autostash":          {"README.md", "README.md", []string{"config", "merge.autoStash", "true"}},
		"edit assumed to be unchanged": {"README.md", "README.md", []string{"update-index", "--assume-unchanged", "README.md"}},
		"edit in a skipped file":       {"README.md", "README.md", []string{"update-index", "--skip-worktree", "README.md"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.share(".gitignore", ".env\ncache/\n")
			f.host.Write(c.mine, "mine\n")
			if c.prepare != nil {
				f.host.Git(c.prepare...)
			}
			f.guest.Commit(c.theirs, "theirs\n", "Take the name")
			for _, mode := range modes {
				f.refuse(review.MergeOptions{Mode: mode, Yes: true}, nil, "would overwrite", strings.Split(c.mine, "/")[0])
			}
			assert.Contains(t, f.read(c.mine), "mine\n")
		})
	}
}

func TestMergeKeepsTheFilesOfAReplacedSubmodule(t *testing.T) {
	for _, replacement := range []string{"libs", "libs/a", "libs/a/notes.txt"} {
		t.Run(replacement, func(t *testing.T) {
			t.Parallel()
			host := gittest.New(t)
			host.Git("-c", "protocol.file.allow=always", "submodule", "add", gittest.New(t).Dir, "libs/a")
			host.Git("commit", "--message", "Add a submodule")
			host.Write("libs/a/notes.txt", "mine\n")
			f := fixtureOn(t, host)
			f.guest.Git("rm", "--quiet", "libs/a")
			assert.NoError(t, os.RemoveAll(filepath.Join(f.guest.Dir, "libs")))
			f.guest.Commit(replacement, "theirs\n", "Replace the submodule")
			f.refuse(review.MergeOptions{Yes: true}, nil, "submodule libs/a")
			assert.Contains(t, f.read("libs/a/notes.txt"), "mine\n")

			assert.NoError(t, os.Rename(filepath.Join(host.Dir, "libs/a"), filepath.Join(t.TempDir(), "a")))
			f.merge(review.MergeOptions{Yes: true})
		})
	}
}

func TestMergeRunsNothingFromTheProject(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			marker := filepath.Join(t.TempDir(), "ran")
			for _, script := range []string{".githooks/post-merge", ".githooks/reference-transaction", ".githooks/post-index-change", "tools/run"} {
				commitScript(f.guest, script, "touch '"+marker+"'; cat")
			}
			f.guest.Commit(".gitattributes", "*.txt filter=a=b diff=own merge=own\n", "Choose drivers")
			f.guest.Commit("z.txt", "z\n", "Add z")
			f.fetch()
			f.host.Git("config", "core.hooksPath", ".githooks")
			for _, key := range []string{"filter.a=b.smudge", "filter.a=b.clean", "diff.own.textconv", "merge.own.driver", "core.fsmonitor"} {
				f.host.Git("config", key, "./tools/run")
			}
			f.host.Git("config", "filter.a=b.required", "true")
			merged, err := f.Merge(t.Context(), review.MergeOptions{Mode: mode, Yes: true})
			assert.NoError(t, err)
			absent(t, marker)
			assert.Contains(t, merged.String(), "filter a=b")
			assert.Contains(t, f.read("z.txt"), "z\n")
		})
	}
}

func TestMergeUsesTheUsersOwnFilters(t *testing.T) {
	f := newFixture(t)
	f.share(".gitattributes", "*.txt filter=upper\n")
	f.host.Git("config", "filter.upper.smudge", "tr a-z A-Z")
	f.guest.Commit("tr", "a name is not a program\n", "Add tr")
	f.guest.Commit("a.txt", "quiet\n", "Add a")
	f.merge(review.MergeOptions{})
	assert.Contains(t, f.read("a.txt"), "QUIET")
}

func TestMergeIgnoresTheBranchsMergeOptions(t *testing.T) {
	f := newFixture(t)
	f.host.Git("config", "branch.trunk.mergeOptions", "--squash")
	commit := f.guest.Commit("a.txt", "a\n", "Add a")
	if f.merge(review.MergeOptions{}); f.head() != commit {
		t.Error("the host was not fast-forwarded")
	}
}

func TestMergeSignsItsCommitIfAsked(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("a.txt", "a\n", "Add a")
	f.host.Git("config", "commit.gpgSign", "true")
	f.host.Git("config", "gpg.program", "false")
	f.refuse(review.MergeOptions{Mode: review.Squash}, nil, "sign")
}

func TestMergeWarnsOfLFSPointers(t *testing.T) {
	f := newFixture(t)
	for name, digit := range map[string]string{"absent.bin": "a", "present.bin": "b"} {
		f.guest.Commit(name, "version https://git-lfs.github.com/spec/v1\noid sha256:"+strings.Repeat(digit, 64)+"\nsize 5\n", "Add a pointer")
	}
	f.host.Write(".git/lfs/objects/bb/bb/"+strings.Repeat("b", 64), "hello")
	assert.Contains(t, f.merge(review.MergeOptions{}).String(), "lacks the content of these Git LFS pointers: absent.bin\n", "present.bin; fill them")
}

func TestRoundTripInEveryKindOfRepository(t *testing.T) {
	for name, create := range map[string]func(*testing.T) gittest.Repo{
		"sha256": func(t *testing.T) gittest.Repo { return gittest.New(t, "--object-format=sha256") },
		"odd folder": func(t *testing.T) gittest.Repo {
			return gittest.NewAt(t, filepath.Join(t.TempDir(), "-a: \"b\"\n#é"))
		},
		"odd branch": func(t *testing.T) gittest.Repo {
			repo := gittest.New(t)
			repo.Git("switch", "--create", "fix/a=b;$(c)'\xff")
			return repo
		},
		"shallow": func(t *testing.T) gittest.Repo {
			origin := gittest.New(t)
			origin.Commit("old.txt", "old\n", "Add history")
			return origin.Clone("--depth=1")
		},
		"borrowed objects": func(t *testing.T) gittest.Repo {
			origin := gittest.New(t)
			return origin.Clone("--reference", origin.Dir)
		},
		"no reflog": func(t *testing.T) gittest.Repo {
			return gittest.New(t).Clone("--config", "core.logAllRefUpdates=false")
		},
		"worktree of a bare repository": func(t *testing.T) gittest.Repo {
			dir := filepath.Join(t.TempDir(), "feat")
			gittest.New(t).Clone("--bare").Git("worktree", "add", "-b", "feat", dir)
			return gittest.At(t, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, create(t))
			f.guest.Commit("a.txt", "a\n", "Add a")
			f.diff(review.DiffOptions{})
			f.guest.Commit("a.txt", "aa\n", "Extend a")
			f.refuse(review.MergeOptions{}, review.ErrMoved)
			f.diff(review.DiffOptions{})
			f.merge(review.MergeOptions{})
			f.guest.Commit("b.txt", "b\n", "Add b")
			f.host.Commit("c.txt", "c\n", "Add c")
			f.merge(review.MergeOptions{Mode: review.Squash})
			assert.Contains(t, f.read("a.txt")+f.read("b.txt")+f.read("c.txt"), "aa\nb\nc\n")
			f.wantUnmerged()
		})
	}
}

func TestMergeMovesOnlyItsOwnWorktree(t *testing.T) {
	t.Parallel()
	main := gittest.New(t)
	before := main.Git("rev-parse", "HEAD")
	dir := filepath.Join(t.TempDir(), "feat")
	main.Git("worktree", "add", "-b", "feat", dir)
	f := fixtureOn(t, gittest.At(t, dir))
	commit := f.guest.Commit("a.txt", "a\n", "Add a")
	f.merge(review.MergeOptions{})
	assert.Contains(t, main.Git("rev-parse", "trunk", "feat"), before+"\n"+commit)
	absent(t, filepath.Join(main.Dir, "a.txt"))
}

func TestADetachedHostCanReviewButNotMerge(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("a.txt", "a\n", "Add a")
	f.host.Git("switch", "--detach")
	f.host.Commit("b.txt", "b\n", "Add b")
	_, text := f.diff(review.DiffOptions{Branch: "trunk"})
	assert.Contains(t, text, "Add a")
	f.refuse(review.MergeOptions{Branch: "trunk"}, project.ErrDetached)
}

func TestADamagedRecordStopsTheMergeUntilForgotten(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("a.txt", "a\n", "Add a")
	assert.NoError(t, os.WriteFile(filepath.Join(f.StateDir, "review-box.json"), []byte("{"), 0o600))
	f.refuse(review.MergeOptions{}, nil, "damaged", "delete it")
	assert.NoError(t, f.Forget(t.Context()))
	assert.NoError(t, f.Forget(t.Context()))
	f.merge(review.MergeOptions{})
}
