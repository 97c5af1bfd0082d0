package review_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/review"
)

func TestDiffShowsCommitsThenSummaryThenPatch(t *testing.T) {
	f := newFixture(t)
	f.share("old.txt", numbered(nil))
	f.share("gone.txt", "gone\n")
	f.guest.Git("mv", "old.txt", "new é.txt")
	f.guest.Git("rm", "gone.txt")
	f.guest.Commit("README.md", "# project\n100% more\n", "Tidy up\n\nBecause 100% of it was old.")
	f.guest.Commit("logo.png", "\x89PNG\x00\x00\xff\xfe", "Add a logo")
	report, text := f.diff(review.DiffOptions{})

	if diff := cmp.Diff([]review.File{
		{Path: "README.md", Status: "modified", Added: 1},
		{Path: "gone.txt", Status: "deleted", Removed: 1},
		{Path: "logo.png", Status: "added", Binary: true},
		{Path: "new é.txt", OldPath: "old.txt", Status: "renamed"},
	}, report.Files); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	rest := text
	for _, part := range []string{"2 commits on trunk", "Tidy up", "| Because 100% of", "Add a logo", "4 files changed, +1 -1", "diff --git", "+100% more"} {
		assert.Contains(t, rest, part)
		_, rest, _ = strings.Cut(rest, part)
	}
	var colored strings.Builder
	assert.NoError(t, report.WriteText(&colored, true))
	assert.Contains(t, colored.String(), "\x1b[32m+100% more\x1b[m\n", "\x1b[31m-gone\x1b[m\n")

	if _, stat := f.diff(review.DiffOptions{Stat: true}); strings.Contains(stat, "diff --git") || !strings.Contains(stat, "old.txt -> new é.txt") {
		t.Errorf("--stat should have the summary and no patch:\n%s", stat)
	}
}

func TestDiffEscapesAllThatTheGuestChose(t *testing.T) {
	const hostile = "\x1b[2K\r\b\u202e\u009b\x7f"
	f := newFixture(t)
	f.guest.Git("branch", "--move", "b\u202e")
	f.guest.Git("config", "user.name", "a"+hostile+"z")
	f.guest.Commit(".claude/"+hostile+"\n", "line"+hostile+"\n", "subject"+hostile+"\n\nbody"+hostile)
	f.guest.Git("branch", "other\u202e")
	report, text := f.diff(review.DiffOptions{Branch: "b\u202e"}, hostile)
	const escaped = `\x1b[2K\x0d\x08\u202e\u009b\x7f`
	assert.Contains(t, text, "+line"+escaped, "subject"+escaped, "body"+escaped, ".claude/"+escaped+`\x0a`, `other\u202e`)

	var encoded strings.Builder
	assert.NoError(t, report.WriteJSON(&encoded))
	var decoded review.Report
	assert.NoError(t, json.Unmarshal([]byte(encoded.String()), &decoded))
	if decoded.Version != 1 || decoded.Patch != report.Patch {
		t.Errorf("the JSON lacks its version or patch:\n%s", encoded.String())
	}
	_, refusal := f.Diff(t.Context(), review.DiffOptions{Branch: hostile})
	merged := f.merge(review.MergeOptions{Branch: "b\u202e", Mode: review.Squash})
	for _, output := range []string{text, fmt.Sprint(decoded), refusal.Error(), merged.String(), f.host.Git("log", "-1", "--format=%B")} {
		if strings.ContainsAny(output, "\x1b\r\b\u202e\u009b\x7f") {
			t.Errorf("a raw control character is in %q", output)
		}
	}
}

func TestNothingOnTheHostChangesWhatDiffShows(t *testing.T) {
	for name, hide := range map[string]func(f fixture, commit string){
		"tags named like the branches": func(f fixture, commit string) {
			f.host.Git("tag", "trunk", commit)
			f.host.Git("tag", "sandboxes/box/trunk", "HEAD")
		},
		"replace ref": func(f fixture, commit string) { f.host.Git("replace", commit, "HEAD") },
		"graft":       func(f fixture, commit string) { f.host.Write(".git/info/grafts", f.head()+" "+commit+"\n"+commit+"\n") },
		"attribute":   func(f fixture, _ string) { f.host.Write(".gitattributes", "*.sh -diff\n") },
		"private attribute": func(f fixture, _ string) {
			f.host.Write(".git/info/attributes", "*.sh binary\n")
		},
		"textconv": func(f fixture, _ string) {
			f.host.Write(".gitattributes", "*.sh diff=quiet\n")
			f.host.Git("config", "diff.quiet.textconv", "true")
			f.host.Git("config", "diff.quiet.binary", "true")
		},
		"external diff": func(f fixture, _ string) { f.host.Git("config", "diff.external", "true") },
		"size threshold": func(f fixture, _ string) {
			f.host.Git("config", "core.bigFileThreshold", "1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			commit := f.guest.Commit("run.sh", "echo payload\n", "Add a script")
			f.fetch()
			hide(f, commit)
			report, err := f.Diff(t.Context(), review.DiffOptions{})
			assert.NoError(t, err)
			assert.Contains(t, report.Patch, "+echo payload")
			if report.Ahead != 1 || report.Behind != 0 || len(report.Flags) != 0 {
				t.Errorf("want one plain commit, got %+v", report)
			}
		})
	}
}

func TestTheUsersGlobalSettingsDoNotChangeWhatDiffShows(t *testing.T) {
	f := fixtureOn(t, gittest.New(t))
	f.guest.Commit("run.sh", "echo payload\n", "Add a script")
	f.host.Write("xdg/git/attributes", "*.sh -diff\n")
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(f.host.Dir, "xdg"))
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "diff.default.binary")
	t.Setenv("GIT_CONFIG_VALUE_0", "true")
	_, text := f.diff(review.DiffOptions{})
	assert.Contains(t, text, "+echo payload", "+1 -0  run.sh")
}

func TestDiffShowsAScriptThatPosesAsBinary(t *testing.T) {
	f := newFixture(t)
	f.guest.Commit("run[1].sh", "echo fine\n#\x00\necho payload\n", "Add a script")
	f.guest.Commit("a.txt", "plain\n", "Add a")
	_, text := f.diff(review.DiffOptions{})
	assert.Contains(t, text, `+#\x00`, "+echo payload", "+plain", "! run[1].sh: text that Git takes for binary")
	if strings.Contains(text, "Binary files") {
		t.Errorf("the script is also listed as binary:\n%s", text)
	}
}

func TestDiffShowsWhereAChangeLandsAfterARenameOnTheHost(t *testing.T) {
	f := newFixture(t)
	f.share("notes.txt", numbered(nil))
	f.guest.Commit("notes.txt", numbered(map[int]string{1: "payload"}), "Edit the notes")
	f.host.Git("mv", "notes.txt", "CLAUDE.md")
	f.host.Git("commit", "--message", "Rename the notes")
	_, text := f.diff(review.DiffOptions{})
	assert.Contains(t, text, "! CLAUDE.md", "+++ b/CLAUDE.md", "have diverged")
}

func TestDiffNamesOtherWork(t *testing.T) {
	f := newFixture(t)
	f.guest.Git("switch", "--create", "side")
	f.guest.Commit("a.txt", "a\n", "Add a")
	_, text := f.diff(review.DiffOptions{}, "2 uncommitted files")
	assert.Contains(t, text, "No new commits on trunk", "1 commit on branch side", "2 uncommitted files")
}

func TestBranchNamesAreNeverOptionsOrRevisions(t *testing.T) {
	f := newFixture(t)
	_, err := f.Diff(t.Context(), review.DiffOptions{})
	assert.Contains(t, fmt.Sprint(err), "agentbox fetch")

	f.guest.Git("update-ref", "refs/heads/--output=x;y", f.guest.Commit(".envrc", "a\n", "Add direnv"))
	f.refuse(review.MergeOptions{Branch: "--output=x;y"}, review.ErrUnreviewed, `agentbox diff -- . --output=x\;y`)
	for _, branch := range []string{"trunk~1", "tr*", "../box/trunk"} {
		f.refuse(review.MergeOptions{Branch: branch}, review.ErrNoBranch, "it has: --output=x;y, trunk")
	}
}

func TestAPatchCutShortDoesNotCountAsShown(t *testing.T) {
	f := newFixture(t)
	for i := range 5 {
		f.guest.Write(fmt.Sprintf("a%d.txt", i), strings.Repeat(strings.Repeat("x", 1023)+"\n", 7<<10))
	}
	f.guest.Git("add", ".")
	f.guest.Commit("z/.envrc", "payload\n", "Bury a change")
	_, text := f.diff(review.DiffOptions{})
	assert.Contains(t, text[:2000], "incomplete", "! z/.envrc")
	f.refuse(review.MergeOptions{}, review.ErrUnreviewed)
}

func TestATreeThatRepeatsItselfIsRefused(t *testing.T) {
	f := newFixture(t)
	entry, tree := "100644 blob "+f.guest.Git("rev-parse", "HEAD:README.md"), ""
	for range 6 { // just past the limit, so that a broken guard cannot exhaust memory
		var listing strings.Builder
		for i := range 10 {
			fmt.Fprintf(&listing, "%s\t%d\n", entry, i)
		}
		cmd := exec.Command("git", "-C", f.guest.Dir, "mktree")
		cmd.Stdin = strings.NewReader(listing.String())
		out, err := cmd.Output()
		assert.NoError(t, err)
		tree = strings.TrimSpace(string(out))
		entry = "040000 tree " + tree
	}
	f.guest.Git("update-ref", "HEAD", f.guest.Git("commit-tree", "-p", "HEAD", "-m", "Explode", tree))
	f.refuse(review.MergeOptions{}, review.ErrTooLarge, "files and folders")

	// It is compared even as an earlier commit, once the branches diverge.
	f.guest.Git("update-ref", "HEAD", f.guest.Git("commit-tree", "-p", "HEAD", "-m", "Hide it", "HEAD~^{tree}"))
	f.host.Commit("a.txt", "a\n", "Add a")
	f.refuse(review.MergeOptions{}, review.ErrTooLarge, "files and folders")
	f.wantUnmerged("2 commits on branch trunk")
}
