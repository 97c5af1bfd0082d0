//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func TestTheDailyLoop(t *testing.T) {
	whole := newProject(t)
	whole.Git("remote", "add", "origin", "https://forge.example/shop.git")
	expect(t, 0, exec.Command(filepath.Join(sourceDir(), "install.sh"), "--prefix", workspace(), "--create", whole.Dir))
	step := func(name string, run func(t *testing.T, p project)) {
		if !t.Run(name, func(t *testing.T) { run(t, whole.in(t)) }) {
			t.FailNow()
		}
	}

	step("the clone has one remote, the user's name and nothing else of theirs", func(t *testing.T, p project) {
		p.guest("git remote add origin https://forge.example/shop.git; git remote add other https://other.example/x.git")
		if got, want := p.guest("whoami; pwd; git remote; git branch --show-current"), "agent\n"+p.Dir+"\nhost\ntrunk"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		settings := p.guest("git config --list")
		assert.Contains(t, settings, p.Git("config", "user.name"), p.Git("config", "user.email"))
		lacks(t, settings, "hostonly", "forge.example")
		assert.Contains(t, p.guest("agentbox-orient"), p.Dir, "trunk")
		p.guest("host-fetch; test -z \"$(git status --porcelain)\"")
	})
	step("streams and status pass", func(t *testing.T, p project) {
		cmd := p.command("exec", "--", "sh", "-c", `cat; echo "$1" >&2; exit 42`, "sh", "$(id) *")
		cmd.Stdin = strings.NewReader("piped")
		if stdout, stderr := expect(t, 42, cmd); stdout != "piped" || stderr != "$(id) *" {
			t.Errorf("got %q and %q", stdout, stderr)
		}
	})
	step("the template has its tools", func(_ *testing.T, p project) {
		p.guest(`cd "$(mktemp -d)"; echo 'int main(void){return 0;}' >a.c; make -s a; ./a; python3 -m venv --without-pip v
			node -e 0; rg -q main a.c; command -v curl nano; sudo true`)
	})
	step("a push fails", func(t *testing.T, p project) {
		p.guestCommit("one.txt")
		p.guest("git tag v9")
		p.guestFails("git push host HEAD:refs/heads/pushed")
		lacks(t, p.Git("for-each-ref"), "pushed")
	})
	step("plain git fetches, without tags", func(t *testing.T, p project) {
		p.Git("fetch", "sandbox-"+sandboxName)
		assert.Contains(t, p.Git("log", "--oneline", "sandbox-"+sandboxName+"/trunk"), "Add one.txt")
		lacks(t, p.Git("tag"), "v9")
	})
	step("remove refuses unmerged commits", func(t *testing.T, p project) {
		assert.Contains(t, p.refused("remove", "--yes"), "1 commit", "--force")
	})
	step("diff shows them and merge takes them", func(t *testing.T, p project) {
		assert.Contains(t, p.agentbox("diff"), "Add one.txt", "+one.txt")
		p.agentbox("merge")
		assert.Contains(t, read(t, filepath.Join(p.Dir, "one.txt")), "one.txt")
	})
	step("a host commit arrives by sync", func(t *testing.T, p project) {
		commit := p.Commit("host.txt", "from the host", "Add host.txt")
		p.agentbox("sync")
		assert.Contains(t, p.guest(`git merge -q --ff-only "host/$(git branch --show-current)"; git rev-parse HEAD`), commit)
	})
	step("a stopped VM keeps its files, and has saved its commits", func(t *testing.T, p project) {
		p.guestCommit("two.txt")
		p.guest("echo kept >~/note")
		p.agentbox("stop")
		assert.Contains(t, p.refused("diff"), "There is no active Agentbox session. Start one with: agentbox open", "--no-fetch")
		p.Git("remote", "remove", "origin")
		p.Git("fetch", "--all")
		assert.Contains(t, p.agentbox("diff", "--no-fetch"), "+two.txt")
		p.agentbox("merge", "--no-fetch")
		p.agentbox("update")
		assert.Contains(t, p.agentbox("status", "--all"), "stopped")
		assert.Contains(t, p.guest("cat ~/note; git remote"), "kept\nhost")
	})
	step("remove lists all other work, and rescues it with --force", func(t *testing.T, p project) {
		p.guest("git switch -qc side")
		side := p.guestCommit("side.txt")
		p.guest("git switch -q trunk; echo stashed >>two.txt; git stash -q; echo draft >draft.txt")
		assert.Contains(t, p.refused("remove", "--yes"), "side", "stash", "1 uncommitted file")
		assert.Contains(t, p.refused("remove", "--force"), "--yes")
		assert.Contains(t, p.agentbox("remove", "--force", "--yes"), "refs/agentbox/rescue/")
		assert.Contains(t, p.Git("log", "-m", "-p", "--glob=refs/agentbox/rescue/*"), side, "+stashed", "+draft")
		lacks(t, p.agentbox("status", "--all")+p.Git("remote"), sandboxName)
	})
}

func TestSecretsStopCreate(t *testing.T) {
	p := newProject(t)
	p.Write(".env", "TOKEN=made-up")
	assert.Contains(t, p.refused("create"), ".env", "--allow-secrets")
	lacks(t, p.agentbox("status", "--all"), sandboxName)
}
