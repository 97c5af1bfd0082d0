package guesttool

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/git"
	"agentbox/internal/gittest"
	"agentbox/internal/guestconf"
	"agentbox/internal/transfer"
)

func (g guest) report() guestconf.Report {
	g.t.Helper()
	report, err := guestconf.DecodeReport(strings.NewReader(g.ok(self, "report").stdout))
	assert.NoError(g.t, err)
	return report
}

func (g guest) unsavedKinds() string {
	g.t.Helper()
	var kinds []string
	for _, work := range g.report().Unsaved {
		if work.Nested {
			work.Kind = "nested-" + work.Kind
		}
		kinds = append(kinds, string(work.Kind))
	}
	return strings.Join(kinds, " ")
}

const rescuedOnHost = transfer.RescuePrefix + "box/now/"

func (g guest) fetchRescued() []transfer.Ref {
	g.t.Helper()
	refs, err := transfer.Fetch(g.t.Context(), transfer.FetchOptions{
		Repo: g.host.Dir, Sandbox: "box", RescueStamp: "now",
		UploadPack: func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
			cmd := git.Repo{Dir: g.clone.Dir}.Command(ctx, "upload-pack", ".")
			cmd.Stdin, cmd.Stdout = stdin, stdout
			return git.Run(cmd)
		},
	})
	assert.NoError(g.t, err)
	return refs
}

// withSubmodule gives the host a submodule, and checks it out in the clone.
func (g guest) withSubmodule() gittest.Repo {
	const allowFile = "protocol.file.allow=always"
	g.host.Git("-c", allowFile, "submodule", "--quiet", "add", gittest.New(g.t).Dir, "libs/a")
	g.host.Git("commit", "--quiet", "--message=Add a library")
	g.clone.Git("pull", "--quiet", "--ff-only")
	g.clone.Git("-c", allowFile, "submodule", "--quiet", "update", "--init")
	g.ok(self, "prepare")
	return gittest.At(g.t, filepath.Join(g.clone.Dir, "libs/a"))
}

func (g guest) worktree(dir string, flags ...string) gittest.Repo {
	g.clone.Git(append([]string{"worktree", "add", "--quiet", dir}, flags...)...)
	return gittest.At(g.t, dir)
}

func TestReportOfSavedWork(t *testing.T) {
	g := newGuest(t)
	g.withSubmodule().Git("remote", "remove", "origin")
	id := g.clone.Commit(".gitignore", "build/\n", "Ignore the build")
	g.clone.Write("build/output", "")
	g.clone.Git("branch", "side/é")
	g.clone.Git("tag", "--annotate", "--message=Reached", "trunk")
	g.worktree(filepath.Join(g.clone.Dir, "inner"), "--detach")
	equal(t, guestconf.Report{
		Version: guestconf.ReportVersion, Branch: "trunk", Unsaved: []guestconf.Work{},
		Branches: []guestconf.Branch{{Name: "side/é", ID: id}, {Name: "trunk", ID: id}},
	}, g.report())
	equal(t, "", g.ok(self, "rescue").stdout)
}

func TestReportCountsEveryFileAndNamesAFew(t *testing.T) {
	g := newGuest(t)
	g.clone.Git("config", "status.showUntrackedFiles", "no")
	g.clone.Git("rm", "--quiet", "--cached", "README.md")
	for _, letter := range "abcdefghijkl" {
		g.clone.Write("dir/"+string(letter), "")
	}
	work := g.report().Unsaved[0]
	equal(t, []int{13, namedFiles}, []int{work.FileCount, len(work.Files)})
}

func TestUnsavedWorkIsReportedAndRescued(t *testing.T) {
	const work = "precious"
	for name, test := range map[string]struct {
		arrange func(guest)
		kinds   string
		// holds names the rescued files that must contain the work.
		holds []string
	}{
		"edited and new files": {func(g guest) {
			g.clone.Write("README.md", work)
			g.clone.Write("new/-*\n\xff", work)
			g.clone.Write(".git/index.lock", "")
		}, "uncommitted", []string{"uncommitted-1:README.md", "uncommitted-1:new/-*\n\xff"}},
		"staged, then deleted": {func(g guest) {
			g.clone.Write("a", work)
			g.clone.Git("add", "a")
			assert.NoError(t, os.Remove(filepath.Join(g.clone.Dir, "a")))
		}, "uncommitted", []string{"uncommitted-1~:a"}},
		"an edit that Git was told to overlook": {func(g guest) {
			g.clone.Commit("a", "old", "Add a")
			g.clone.Commit("absent", "old", "Add absent")
			g.clone.Git("update-index", "--assume-unchanged", "README.md")
			g.clone.Git("update-index", "--skip-worktree", "a", "absent")
			assert.NoError(t, os.Remove(filepath.Join(g.clone.Dir, "absent")))
			g.clone.Write("README.md", work)
			g.clone.Write("a", work)
		}, "uncommitted", []string{"uncommitted-1:README.md", "uncommitted-1:a"}},
		"an LFS file": {func(g guest) {
			g.clone.Commit(".gitattributes", "*.bin filter=lfs\n", "Use LFS")
			g.clone.Git("config", "filter.lfs.clean", "echo pointer")
			g.clone.Write("a.bin", work)
		}, "uncommitted", []string{"uncommitted-1:a.bin"}},
		"an unborn branch": {func(g guest) {
			g.clone.Git("switch", "--quiet", "--orphan", "new")
			g.clone.Write("a", work)
		}, "uncommitted", []string{"uncommitted-1:a"}},
		"stashes": {func(g guest) {
			g.clone.Write("README.md", work)
			g.clone.Git("stash", "--quiet")
			g.clone.Write("a", work)
			g.clone.Git("stash", "--quiet", "--include-untracked")
		}, "stash stash", []string{"stash-1^3:a", "stash-2:README.md"}},
		"a detached HEAD": {func(g guest) {
			g.clone.Git("checkout", "--quiet", "--detach")
			g.clone.Commit("a", work, "Add a")
		}, "detached", []string{"detached-1:a"}},
		"only a tag": {func(g guest) {
			g.clone.Commit("a", work, "Add a")
			g.clone.Git("tag", "--annotate", "--message=Kept", "kept")
			g.clone.Git("reset", "--quiet", "--hard", "HEAD~")
		}, "ref", []string{"ref-1:a"}},
		"a rebase that stopped with changes put aside": {func(g guest) {
			g.host.Commit("a", "host", "Host")
			g.clone.Commit("a", work, "Guest")
			g.clone.Write("README.md", work)
			conflict(t, g.clone, "pull", "--rebase", "--autostash")
		}, "stash uncommitted", []string{"stash-1:README.md", "uncommitted-1:a"}},
		"a linked work tree": {func(g guest) {
			linked := g.worktree(filepath.Join(t.TempDir(), "linked"), "--detach")
			linked.Commit("a", work, "Add a")
			linked.Write("b", work)
		}, "detached uncommitted", []string{"detached-1:a", "uncommitted-1:b"}},
		"a deleted work tree": {func(g guest) {
			linked := g.worktree(filepath.Join(t.TempDir(), "linked"), "--detach")
			linked.Commit("a", work, "Add a")
			assert.NoError(t, os.RemoveAll(linked.Dir))
		}, "detached", []string{"detached-1:a"}},
		"a submodule": {func(g guest) {
			library := g.withSubmodule()
			library.Commit("a", work, "Add a")
			library.Write("b", work)
			g.clone.Git("commit", "--quiet", "--all", "--message=Move the library")
		}, "nested-detached nested-uncommitted", []string{"detached-1:a", "uncommitted-1:b"}},
		"repositories inside the clone": {func(g guest) {
			g.clone.Git("init", "--quiet", "empty*")
			g.clone.Write("empty*/a", work)
			g.clone.Write("empty-not/b", work)
			gittest.NewAt(t, filepath.Join(g.clone.Dir, "tool")).Commit("c", work, "Add c")
		}, "uncommitted nested-uncommitted nested-ref", []string{"uncommitted-1:empty-not/b", "uncommitted-2:a", "ref-1:c"}},
		"a shallow repository inside the clone": {func(g guest) {
			upstream := gittest.New(t)
			upstream.Commit("old", "", "Add old")
			g.clone.Git("clone", "--quiet", "--depth=1", "file://"+upstream.Dir, "vendor")
			g.clone.Write("vendor/a", work)
		}, "nested-uncommitted", []string{"uncommitted-1:a"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			test.arrange(g)
			before := state(g.clone)
			g.ok(self, "rescue")
			g.ok(self, "rescue")
			equal(t, before, state(g.clone))
			equal(t, test.kinds, g.unsavedKinds())
			equal(t, len(strings.Fields(test.kinds)), len(g.fetchRescued()))
			for _, file := range test.holds {
				assert.Contains(t, g.host.Git("show", rescuedOnHost+file), work)
			}
			g.host.Git("fsck", "--full")
		})
	}
}

func TestRescueLeavesOutIgnoredFilesAndOldRescues(t *testing.T) {
	g := newGuest(t, "--object-format=sha256")
	g.clone.Git("update-ref", transfer.RescuePrefix+"stash-1", "HEAD")
	g.clone.Write(".gitignore", ".env\n")
	g.clone.Write(".env", "made up")
	g.ok(self, "rescue")
	equal(t, 1, len(g.fetchRescued()))
	equal(t, ".gitignore\nREADME.md", g.host.Git("ls-tree", "--name-only", rescuedOnHost+"uncommitted-1"))
}

func TestWhatCannotBeSearchedIsNotClean(t *testing.T) {
	g := newGuest(t)
	g.worktree(filepath.Join(t.TempDir(), "linked"), "--detach").Write(".git", "gitdir: /nowhere\n")
	g.clone.Write("a", "precious")
	equal(t, "", g.fails(exitFailure, "linked", self, "report").stdout)
	g.fails(exitFailure, "linked", self, "rescue")
	g.fetchRescued()
	equal(t, "precious", g.host.Git("show", rescuedOnHost+"uncommitted-1:a"))
}

func TestUnreadableFilesAreNotLostQuietly(t *testing.T) {
	for _, closed := range []string{"data", "data/file"} {
		t.Run(closed, func(t *testing.T) {
			g := newGuest(t)
			if os.Getuid() == 0 {
				// Root reads everything, so Git runs without root's capabilities.
				program, err := exec.LookPath("git")
				assert.NoError(t, err)
				script := "#!/bin/sh\nexec setpriv --bounding-set=-all --inh-caps=-all '" + program + "' \"$@\"\n"
				assert.NoError(t, os.WriteFile(filepath.Join(g.etc, "git"), []byte(script), 0o755))
			}
			g.clone.Write("data/file", "closed")
			assert.NoError(t, os.Chmod(filepath.Join(g.clone.Dir, closed), 0))
			defer func() { assert.NoError(t, os.Chmod(filepath.Join(g.clone.Dir, closed), 0o755)) }()
			equal(t, "uncommitted", g.unsavedKinds())

			g.clone.Write("open", "precious")
			assert.Contains(t, g.fails(exitFailure, "could not save all", self, "rescue").stderr, closed)
			g.fetchRescued()
			equal(t, "precious", g.host.Git("show", rescuedOnHost+"uncommitted-1:open"))
		})
	}
}
