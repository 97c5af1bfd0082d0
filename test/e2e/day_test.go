//go:build e2e

package e2e

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/agentpkg"
	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/scriptedmodel"
)

func TestTheAgentOutlivesItsTerminal(t *testing.T) {
	p := newProject(t).create()
	script := commitScript("late.txt")
	script.Command, script.Answer = "touch ~/began; until test -e ~/go; do sleep 1; done; "+script.Command, "Finished-alone"
	p.withModel(script)

	first := p.window("run", "--branch", "task", "--", "Add a file")
	eventually(t, "the agent's command", func() bool { return p.guest("ls ~") == "began" })
	_ = first.cmd.Process.Kill()
	_ = first.cmd.Wait()
	assert.Contains(t, p.agentbox("status"), "1, detached", "claude on task in session 1")

	p.guest("touch ~/go")
	eventually(t, "the commit", func() bool { return strings.Contains(p.agentbox("status"), "1 commit on task") })
	second := p.window("open")
	second.typeAndSee("", "Finished-alone")
	_, warning := expect(t, 0, p.command("stop"))
	assert.Contains(t, warning, "claude on task in session 1 is still running")
	_ = second.cmd.Wait()
}

func TestThreeTasksAtOnce(t *testing.T) {
	p := newProject(t).create()
	model := scriptedmodel.New(scriptedmodel.Script{
		Command: "git branch --show-current >task.txt && git add . && git commit -m 'Do the task'", Answer: "Task-done",
	})
	// The model answers no one until all three are at work.
	held, release := context.WithCancel(t.Context())
	defer release()
	provider := newServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			<-held.Done()
		}
		model.ServeHTTP(w, r)
	}))
	claude, codex := scriptedmodel.Claude(provider.guestURL()), scriptedmodel.Codex(provider.guestURL())
	p.agentbox("allow", provider.rule())
	p.agentbox(append([]string{"env", "set"}, claude.Env...)...)

	p.agentbox("run", "--detach", "--branch", "one", "-p", "Do the task")
	second := p.window("open", "--branch", "two")
	second.typeAndSee("", "agent@")
	second.typeAndSee("claude-agent -p 'Do the task' && exit\r", "Do the task")
	prompt := codex.Prompt("Do the task")
	third := p.command(slices.Concat([]string{"exec", "--"}, slices.Insert(prompt, slices.Index(prompt, codex.Wrapper)+1, "--branch", "three"))...)
	if err := third.Start(); err != nil {
		t.Fatal(err)
	}
	for _, agent := range []string{"claude on one", "claude on two", "codex on three"} {
		eventually(t, agent, func() bool { return strings.Contains(p.agentbox("status"), agent) })
	}
	release()

	assert.Contains(t, p.agentbox("run", "logs"), "Task-done")
	if err := errors.Join(second.cmd.Wait(), third.Wait()); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, p.agentbox("status"), "1 commit on one", "1 commit on two", "1 commit on three")
	for _, branch := range []string{"one", "two", "three"} {
		assert.Contains(t, p.agentbox("diff", ".", branch), "1 file changed", "+"+branch)
	}
}

func TestNewAgentsKeepTheirConversations(t *testing.T) {
	p := newProject(t).create()
	model, _ := p.withModel(scriptedmodel.Script{Answer: "Noted."})
	p.agentbox("run", "-p", "Remember the walrus")
	p.guest("sudo rm " + agentpkg.Claude().Program() + " " + agentpkg.Codex().Program())
	p.agentbox("update", "--agents")
	assert.Contains(t, p.guest("claude --version; codex --version"), agentpkg.Claude().Version, agentpkg.Codex().Version)
	p.agentbox("run", "-p", "What was it?")
	if requests := model.Requests(); !requests[len(requests)-1].Mentions("Remember the walrus") {
		t.Error("the conversation is gone")
	}
}

func TestAProjectWithASubmoduleLFSAndASetupScript(t *testing.T) {
	p, library := newProject(t), gittest.NewAt(t, newFolder(t))
	library.Commit("lib.txt", "from the library", "Add the library")
	p.Git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.Dir, "lib")
	p.Git("lfs", "install", "--local")
	p.Commit(".gitattributes", "*.bin filter=lfs -text\n", "Use LFS")
	p.Commit("large.bin", "stored apart", "Add a large file")
	p.Commit("agentbox/setup.sh", "cat lib/lib.txt large.bin; sudo -n true\n", "Add a setup script")

	_, shown := expect(t, 0, p.command("create"))
	assert.Contains(t, shown, "from the librarystored apart")
	_, shown = expect(t, 0, p.command("exec", "--branch", "task", "--", "true"))
	assert.Contains(t, shown, "from the librarystored apart")
	p.guestCommit("work.txt")
	p.agentbox("merge")
	assert.Contains(t, read(t, filepath.Join(p.Dir, "work.txt")), "work.txt")
}
