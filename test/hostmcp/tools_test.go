package hostmcp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/hostmcp/mcptest"
)

const (
	rule    = "----------------------------------------\n"
	onFile  = `{"workspaceToken": %s, "filePath": %s}`
	toFile  = `{"workspaceToken": %s, "filePath": %s, "content": %s}`
	onToken = `{"workspaceToken": %s}`
)

func TestOpeningAnExistingSandboxIsNotWorthAMessage(t *testing.T) {
	h := newHost(t)
	h.agentbox("create", "--no-open")
	var log strings.Builder
	server := h.command("mcp")
	server.Stderr = &log
	c := mcptest.Stdio(t, server)
	c.Open("shop")
	if err := c.Close(); err != nil || strings.Contains(log.String(), "already exists") {
		t.Errorf("%v, and the log has: %s", err, &log)
	}
}

func TestCommands(t *testing.T) {
	h := newHost(t)
	c := mcptest.Stdio(t, h.command("mcp"))
	var names []string
	for tool, err := range c.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	equal(t, strings.Join(names, " "), "close_workspace execute_batch_commands execute_command list_workspaces open_workspace read_file show_changes write_batch_files write_file")
	equal(t, c.Call("list_workspaces", `{}`), "shop")
	equal(t, c.Refused("open_workspace", `{"workspaceName": %s}`, h.Dir), "Error: Invalid or unregistered workspace: "+h.Dir)

	token := c.Open("shop")
	equal(t, c.Run(token, "cat; echo \"$HOME\" `echo '$(a)'`; echo warned >&2"), "/home/agent $(a)\n\nSTDERR:\nwarned\n")
	equal(t, c.Refused("execute_command", mcptest.Command, token, "echo partly; exit 3"),
		"Error executing command: Docker execution failed:\nCommand failed with exit code 3\npartly\n")
	assert.Contains(t, c.Run(token, "yes abcdefghijklmnopqrstuvwxyz | head -c 11M")[10<<20:], "1048576 more bytes are left out")
	assert.Contains(t, c.Refused("execute_command", mcptest.Command, token, strings.Repeat("#", 200<<10)), "at most 120 KiB")

	const batch = `{"workspaceToken": %s, "commands": ["echo one", "false", "echo three"]`
	stopped := c.Call("execute_batch_commands", batch+"}", token)
	assert.Contains(t, stopped, "Command: echo one\nStatus: Success\nOutput:\none\n\n"+rule+"\nCommand: false\nStatus: Failed\n")
	equal(t, fmt.Sprint(strings.Count(stopped, rule), strings.Count(c.Call("execute_batch_commands", batch+`, "stopOnError": false}`, token), rule)), "2 3")

	equal(t, c.Call("close_workspace", onToken, token), "Workspace token closed: "+token)
	equal(t, c.Refused("close_workspace", onToken, token), "Error: Invalid workspace token: "+token)
	equal(t, c.Refused("execute_command", mcptest.Command, token, "true"), "Error: Invalid or expired workspace token: "+token)

	token = c.Open("shop")
	h.Write("new/untracked", "")
	h.agentbox("workspace", "add", "new", "--name", "shop")
	assert.Contains(t, c.Refused("execute_command", mcptest.Command, token, "true"), "has been changed")
	assert.Contains(t, c.Run(c.Open("shop"), "pwd"), "/new")
	h.agentbox("workspace", "remove", "shop")
	assert.Contains(t, c.Refused("execute_command", mcptest.Command, token, "true"), "no longer registered")
	assert.Contains(t, c.Call("list_workspaces", `{}`), "No workspaces are registered.")
}

func TestFilesAreWrittenInTheGuestAndReturnByReview(t *testing.T) {
	h := newHost(t)
	c := mcptest.HTTP(t, h.command("mcp"))
	token := c.Open("shop")
	equal(t, c.Call("write_file", toFile, token, "src/a.txt", "one\n"), "Successfully wrote file: src/a.txt")
	equal(t, c.Call("write_file", `{"workspaceToken": %s, "filePath": "src/a.txt", "content": "two", "mode": "append"}`, token), "Successfully appended to file: src/a.txt")
	equal(t, c.Call("read_file", onFile, token, "src/a.txt"), "one\ntwo")
	c.Call("write_file", toFile, token, "large.txt", strings.Repeat("x", 1<<20))

	c.Run(token, "ln -s ~ out")
	for _, path := range []string{"../a", "/tmp/a", "out/a"} {
		equal(t, c.Refused("write_file", toFile, token, path, "x"), "Error: Invalid file path: "+path+" - path traversal attempt detected")
		c.Refused("read_file", onFile, token, path)
	}
	const batch = `{"workspaceToken": %s, "files": [{"filePath": "good", "content": ""}, {"filePath": "../bad", "content": ""}]`
	c.Refused("write_batch_files", batch+"}", token)
	assert.Contains(t, c.Refused("read_file", onFile, token, "good"), "no such file")
	equal(t, c.Call("write_batch_files", batch+`, "stopOnError": false}`, token),
		"File: ../bad\nStatus: Failed\nMessage: Invalid file path: ../bad - path traversal attempt detected\n"+rule+
			"\nFile: good\nStatus: Success\nMessage: Successfully wrote file\n"+rule)

	c.Run(token, "echo x >.envrc; git add src .envrc; git commit -qm Work")
	assert.Contains(t, c.Call("show_changes", onToken, token), "+two", "Not committed")
	equal(t, h.Git("status", "--porcelain"), "")
	// An assistant's look is no review.
	refusal, _ := h.command("merge").CombinedOutput()
	assert.Contains(t, string(refusal), "no diff has shown")
	h.agentbox("diff")
	h.agentbox("merge")
	equal(t, h.Git("show", "HEAD:src/a.txt"), "one\ntwo")
}

func TestACommandHasADeadline(t *testing.T) {
	c := mcptest.Stdio(t, newHost(t).command("mcp", "--command-timeout", "1s"))
	assert.Contains(t, c.Refused("execute_command", mcptest.Command, c.Open("shop"), "sleep 30"), "ended after 1s")
}

func TestDebugLogsGoToAFile(t *testing.T) {
	h := newHost(t)
	h.Write("codebox.json", `{"debug": true, "workspaces": [{"name": "gone", "path": "/nowhere"}]}`)
	h.agentbox("workspace", "import", "codebox.json")
	mcptest.Stdio(t, h.command("mcp")).Call("list_workspaces", `{}`)
	log, _ := os.ReadFile(filepath.Join(h.home, ".local/state/agentbox/mcp/calls.log"))
	assert.Contains(t, string(log), "list_workspaces", "shop")
}
