//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/agentpkg"
	"agentbox/internal/assert"
	"agentbox/internal/hostmcp/mcptest"
	"agentbox/internal/scriptedmodel"
)

func TestTheHostsMCPServerRunsContainersInTheVM(t *testing.T) {
	p := newProject(t)
	p.agentbox("workspace", "add", "--name", "vm")
	p.agentbox("workspace", "add", "--name", "image", "--image", "tools", "--network", "inner")
	p.agentbox("workspace", "add", "--name", "container", "--container", "kept", "--containerPath", "/tmp")
	p.agentbox("workspace", "add", "--name", "template", "--image", "tools", "--run-template",
		`docker run -i --rm -v "{{path}}:{{containerPath}}" --workdir="{{containerPath}}" --memory=512m --cpus=0.5 {{image}} /bin/sh -c "{{command}}"`)
	p.agentbox("workspace", "add", "--name", "podman", "--image", "tools", "--run-template",
		`podman run -i --rm -v {{path}}:{{containerPath}} {{image}} sh -c "{{command}}"`)

	stdio, web := mcptest.Stdio(t, p.command("mcp")), mcptest.HTTP(t, p.command("mcp"))
	vm := stdio.Open("vm")
	assert.Contains(t, web.Refused("execute_command", mcptest.Command, web.Open("container"), "true"), "Container 'kept' not found or not running")
	stdio.Run(vm, importImage+"; docker network create inner; docker run -d --name kept tools /tmp/web")
	const exact = "test -e /.dockerenv && printf %s \"$(echo 'a  \"b\"')\" `echo c` '$HOME \\n'"
	for name, c := range map[string]mcptest.Client{"image": stdio, "container": web, "template": web, "podman": stdio} {
		assert.Contains(t, c.Run(c.Open(name), exact), `a  "b"c$HOME \n`)
	}

	// A cancellation ends what a command started, wherever that runs.
	image := web.Open("image")
	running := func() bool { return stdio.Run(vm, "pgrep -cf '^sh .*busy-loop$' || true") != "0\n" }
	const loop = `sh -c 'while :; do :; done' busy-loop`
	for token, command := range map[string]string{image: loop, web.Open("container"): loop, web.Open("vm"): "setsid " + loop + " & sleep 1000"} {
		ctx, cancel := context.WithCancel(t.Context())
		go web.Try(ctx, "execute_command", mcptest.Command, token, command)
		eventually(t, "the loop's start", running)
		cancel()
		eventually(t, "the loop's end", func() bool { return !running() })
	}
	eventually(t, "the container's removal", func() bool { return stdio.Run(vm, "docker ps -a --format {{.Names}}") == "kept\n" })

	web.Run(image, "echo from a container >made.txt")
	stdio.Run(vm, "git add made.txt && git commit -qm 'Add a file'")
	assert.Contains(t, web.Call("show_changes", `{"workspaceToken": %s}`, image), "+from a container")
	p.agentbox("merge")
	assert.Contains(t, read(t, filepath.Join(p.Dir, "made.txt")), "from a container")
}

func TestTwoCopiesNeverMeet(t *testing.T) {
	p := newProject(t)
	p.agentbox("workspace", "add", "--name", "copies", "--copy")
	c := mcptest.Stdio(t, p.command("mcp"))
	first, second := c.Open("copies"), c.Open("copies")
	c.Run(first, "touch mine /tmp/mine; git add mine; git commit -qm 'Work in a copy'")
	c.Run(second, "! test -e mine && ! test -e /tmp/mine")
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	lacks(t, p.agentbox("status", "--all"), "-copy-")
	assert.Contains(t, p.Git("log", "--glob=refs/agentbox/rescue"), "Work in a copy")
}

func TestClaudeCodeOnTheHostUsesTheServer(t *testing.T) {
	p, scratch, claude := newProject(t), t.TempDir(), agentpkg.Claude()
	p.agentbox("workspace", "add", "--name", "shop")
	archive, err := claude.Fetch(t.Context(), filepath.Join(os.Getenv("XDG_CACHE_HOME"), "agentbox"))
	if err == nil {
		err = claude.Install(t.Context(), archive, scratch)
	}
	if err != nil {
		t.Fatal(err)
	}
	provider := newServer(t, scriptedmodel.New(scriptedmodel.Script{Answer: "All done", Tool: func(output string) (string, string) {
		t.Logf("the last tool said: %q", output)
		switch {
		case output == "":
			return "mcp__box__open_workspace", `{"workspaceName": "shop"}`
		case strings.Count(output, "-") == 4:
			return "mcp__box__execute_command", fmt.Sprintf(`{"workspaceToken": %q, "command": "whoami >who; git add who; git commit -qm Who; echo ok"}`, output[:36])
		}
		return "", ""
	}}))
	cmd := exec.CommandContext(t.Context(), filepath.Join(scratch, claude.Program()), "--print", "Work", "--allowedTools", "mcp__box",
		"--strict-mcp-config", "--mcp-config", `{"mcpServers": {"box": {"command": "agentbox", "args": ["mcp"]}}}`)
	cmd.Dir, cmd.Env = scratch, scriptedmodel.Claude(provider.URL).Env
	cmd.Env = append(cmd.Env, "HOME="+scratch, "HTTPS_PROXY="+provider.URL, "ENABLE_TOOL_SEARCH=false")
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "XDG_") || strings.HasPrefix(variable, "AGENTBOX_") || strings.HasPrefix(variable, "PATH=") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	answer, _ := expect(t, 0, cmd)
	assert.Contains(t, answer, "All done")
	assert.Contains(t, p.agentbox("diff"), "+agent")
}
