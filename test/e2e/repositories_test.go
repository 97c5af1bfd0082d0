//go:build e2e && !sbx

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
)

func (p project) roundTrip(file string) {
	p.t.Helper()
	commit := p.guestCommit(file)
	assert.Contains(p.t, p.agentbox("diff"), "+"+file)
	p.agentbox("merge")
	assert.Contains(p.t, p.Git("rev-parse", "HEAD"), commit)
}

func TestALinkedWorktreeOfAShallowCloneWithOddNames(t *testing.T) {
	upstream := gittest.NewAt(t, newFolder(t), "--object-format=sha256")
	upstream.Commit("docs/guide.md", "guide", "Add a guide")
	main := gittest.At(t, newFolder(t))
	main.Git("clone", "-q", "--depth=1", "file://"+upstream.Dir, ".")
	dir, branch := filepath.Join(newFolder(t), `-my "café" $(id) 100%`), "feat/$x'é;1"
	main.Git("worktree", "add", "-q", "-b", branch, dir)
	p := projectAt(t, gittest.At(t, dir))
	link := filepath.Join(newFolder(t), "link")
	if err := os.Symlink(filepath.Join(dir, "docs"), link); err != nil {
		t.Fatal(err)
	}
	p.agentbox("create", link)
	if got := p.guest("pwd; git branch --show-current"); got != dir+"\n"+branch {
		t.Errorf("the guest is at %q", got)
	}
	p.roundTrip("work.txt")
	p.Git("fetch", "sandbox-"+sandboxName)
	lacks(t, main.Git("log", "trunk"), "work.txt")
}

func TestAMovedProjectAndARewrittenHistory(t *testing.T) {
	p := newProject(t).create()
	moved := p.Dir + "-moved"
	if err := os.Rename(p.Dir, moved); err != nil {
		t.Fatal(err)
	}
	p.Repo = gittest.At(t, moved)
	p.roundTrip("one.txt")
	p.Git("fetch", "sandbox-"+sandboxName)

	p.guestCommit("two.txt")
	p.Git("commit", "-q", "--amend", "-m", "Reworded on the host")
	p.agentbox("diff")
	assert.Contains(t, p.refused("merge"), "sync --rebase")
	p.agentbox("sync", "--rebase")
	p.roundTrip("three.txt")
	if got := p.Git("log", "--format=%s"); got != "Add three.txt\nAdd two.txt\nReworded on the host\nStart the project" {
		t.Errorf("the host's history is:\n%s", got)
	}

	p.agentbox("forget", sandboxName, "--force")
	assert.Contains(t, p.agentbox("status", "--all"), "not registered")
	assert.Contains(t, p.refused("create"), "agentbox update")
	p.agentbox("update")
	p.roundTrip("four.txt")
}
