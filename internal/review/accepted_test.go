package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/review"
)

const savedTrunk = "refs/sandboxes/box/trunk"

func (f fixture) wantUnmerged(want ...string) {
	f.t.Helper()
	f.fetch()
	branches, err := f.Unmerged(f.t.Context())
	assert.NoError(f.t, err)
	var got []string
	for _, branch := range branches {
		got = append(got, branch.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("unmerged branches (-want +got):\n%s", diff)
	}
}

func numbered(changes map[int]string) string {
	var text strings.Builder
	for line := range 20 {
		fmt.Fprintln(&text, "line", line, changes[line])
	}
	return text.String()
}

func TestRewrittenWorkIsKnownAsAccepted(t *testing.T) {
	for name, take := range map[string]func(fixture){
		"merge --squash": func(f fixture) { f.merge(review.MergeOptions{Mode: review.Squash}) },
		"merge --squash, amended twice": func(f fixture) {
			f.merge(review.MergeOptions{Mode: review.Squash})
			f.host.Git("commit", "--amend", "--message", "My words")
			f.host.Write("b.txt", "better\n")
			f.host.Git("commit", "--amend", "--all", "--no-edit")
		},
		"amended with an edit": func(f fixture) {
			f.merge(review.MergeOptions{})
			f.host.Write("b.txt", "better\n")
			f.host.Git("commit", "--amend", "--all", "--message", "Better")
		},
		"soft reset, then edited": func(f fixture) {
			f.merge(review.MergeOptions{})
			f.host.Git("reset", "--soft", "HEAD~2")
			f.host.Git("commit", "--message", "One commit")
			f.host.Commit("b.txt", "better\n", "Improve b")
		},
		"git's squash over an edit to the same file": func(f fixture) {
			f.host.Commit("list.txt", numbered(map[int]string{18: "host"}), "Edit the end")
			f.host.Git("merge", "--squash", savedTrunk)
			f.host.Git("commit", "--message", "One commit")
		},
		"git's squash with an edit and its own message": func(f fixture) {
			f.host.Git("merge", "--squash", savedTrunk)
			f.host.Write("b.txt", "better\n")
			f.host.Git("commit", "--all", "--no-edit")
		},
		"cherry-picked": func(f fixture) {
			f.host.Commit("host.txt", "host\n", "Work on the host")
			f.host.Git("cherry-pick", "HEAD.."+savedTrunk)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.share("list.txt", numbered(nil))
			f.guest.Commit("list.txt", numbered(map[int]string{1: "guest"}), "Edit the start")
			last := f.guest.Commit("b.txt", "b\n", "Add b")
			f.wantUnmerged("2 commits on branch trunk")
			take(f)
			f.wantUnmerged()
			_, text := f.diff(review.DiffOptions{})
			assert.Contains(t, text, "No new commits", "already has the work")

			f.guest.Commit("list.txt", numbered(map[int]string{1: "again"}), "Edit the start again")
			f.wantUnmerged("1 commit on branch trunk")
			if accepted, err := f.Accepted(t.Context(), "trunk"); accepted != last || err != nil {
				t.Errorf("Accepted = %s, %v; want %s", accepted, err, last)
			}
			if report, text := f.diff(review.DiffOptions{}); len(report.Commits) != 1 || len(report.Files) != 1 {
				t.Errorf("the diff should hold only the last commit:\n%s", text)
			}
			f.merge(review.MergeOptions{Mode: review.Squash})
			assert.Contains(t, f.read("list.txt"), "line 1 again")
			f.wantUnmerged()
		})
	}
}

func TestWorkThatOnlyLooksAcceptedIsNot(t *testing.T) {
	squash := func(f fixture) {
		f.host.Git("merge", "--squash", savedTrunk)
		f.host.Git("commit", "--message", "One commit")
	}
	for name, then := range map[string]func(fixture){
		"merge undone": func(f fixture) {
			f.merge(review.MergeOptions{})
			f.host.Git("reset", "--hard", "HEAD~")
			f.host.Commit("a.py", "something else\n", "Add a")
		},
		"squash undone": func(f fixture) {
			f.merge(review.MergeOptions{Mode: review.Squash})
			f.host.Git("reset", "--hard", "HEAD~")
		},
		"amend undone": func(f fixture) {
			f.merge(review.MergeOptions{})
			f.host.Git("commit", "--amend", "--message", "Reworded")
			f.host.Git("reset", "--hard", "HEAD~")
			f.host.Commit("host.txt", "host\n", "Work on the host")
		},
		"guest reverts squashed work": func(f fixture) {
			squash(f)
			f.guest.Git("revert", "--no-edit", "HEAD")
		},
		"guest changes only white space": func(f fixture) {
			squash(f)
			f.guest.Commit("a.py", "  a\n", "Indent")
		},
		"guest changes only a mode": func(f fixture) {
			squash(f)
			f.guest.Git("update-index", "--chmod=+x", "a.py")
			f.guest.Git("commit", "--message", "Make it run")
		},
		"held only by the sandbox's remote": func(f fixture) {
			f.host.Git("update-ref", "refs/remotes/sandbox-box/trunk", savedTrunk)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.guest.Commit("a.py", "a\n", "Add a")
			f.fetch()
			then(f)
			f.wantUnmerged("1 commit on branch trunk")
		})
	}
}

func TestUnmergedCoversEveryBranchOnBothSides(t *testing.T) {
	f := newFixture(t)
	for _, branch := range []string{"kept", "new", "squashed"} {
		f.guest.Git("switch", "--create", branch, "trunk")
		f.guest.Commit(branch+".txt", branch, "Work on "+branch)
	}
	f.fetch()
	f.host.Git("branch", "mine", "refs/sandboxes/box/kept")
	f.merge(review.MergeOptions{Branch: "squashed", Mode: review.Squash})
	f.host.Git("switch", "--orphan", "unborn")
	f.wantUnmerged("1 commit on branch new")
	if accepted, err := f.Accepted(t.Context(), "trunk"); accepted != "" || err != nil {
		t.Errorf("Accepted = %q, %v for a branch with nothing new", accepted, err)
	}
}
