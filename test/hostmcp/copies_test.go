package hostmcp

import (
	"regexp"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/hostmcp/mcptest"
)

const commitWork = "echo mine >mine; git add mine; git commit -qm 'Work in a copy'"

func (h host) rescued() string { return h.Git("log", "--format=%s", "--glob=refs/agentbox/rescue") }

func TestCopiesAreApartAndFollowTheProjectsRules(t *testing.T) {
	h := newHost(t, "--copy")
	h.agentbox("create")
	h.agentbox("allow", "packages.example")
	c := mcptest.Stdio(t, h.command("mcp"))
	first, second := c.Open("shop"), c.Open("shop")
	c.Run(first, commitWork)
	c.Run(second, "! test -e mine")
	h.agentbox("exec", "--", "test", "!", "-e", "mine")

	copyRules := func() string {
		name := regexp.MustCompile(`project-copy-\w+`).FindString(h.agentbox("status", "--all"))
		cmd := h.command("allowlist")
		cmd.Env = append(cmd.Env, "AGENTBOX_SANDBOX_NAME="+name)
		rules, _ := cmd.CombinedOutput()
		return string(rules)
	}
	assert.Contains(t, copyRules(), "packages.example")
	h.agentbox("deny", "packages.example")
	if rules := copyRules(); strings.Contains(rules, "packages.example") {
		t.Errorf("a copy still has a rule that the project lost:\n%s", rules)
	}

	h.agentbox("allow", "later.example")
	c.Run(first, "true")
	c.Run(second, "true")
	assert.Contains(t, copyRules(), "later.example")

	assert.Contains(t, c.Call("close_workspace", onToken, first), "refs/agentbox/rescue/")
	assert.Contains(t, h.rescued(), "Work in a copy")
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	h.awaitNoCopy()
}

func TestATokenExpiresOnlyWhileIdle(t *testing.T) {
	h := newHost(t, "--copy", "--idle-timeout", "1500")
	c := mcptest.Stdio(t, h.command("mcp"))
	token := c.Open("shop")
	c.Run(token, "sleep 3; "+commitWork)
	h.awaitNoCopy()
	assert.Contains(t, c.Refused("execute_command", mcptest.Command, token, "true"), "expired")
	assert.Contains(t, h.rescued(), "Work in a copy")
}

func TestACrashLeavesNoCopyAndLosesNoCommit(t *testing.T) {
	h := newHost(t, "--copy")
	server := h.command("mcp")
	c := mcptest.Stdio(t, server)
	c.Run(c.Open("shop"), commitWork)
	if err := server.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	h.awaitNoCopy()
	assert.Contains(t, h.rescued(), "Work in a copy")
}
