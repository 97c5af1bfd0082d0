//go:build e2e && !sbx

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/scriptedmodel"
)

func TestALoginReachesTheModelAndNeverTheGuest(t *testing.T) {
	model := scriptedmodel.New(scriptedmodel.Script{Command: "env; env >~/environment", Answer: "Looked around"})
	provider := newServer(t, model)
	t.Setenv("AGENTBOX_ANTHROPIC_BASE_URL", provider.URL)
	t.Setenv("AGENTBOX_OPENAI_BASE_URL", provider.URL+"/v1")
	t.Setenv("AGENTBOX_NETWORK", "")
	p := newProject(t).create()
	assert.Contains(t, p.agentbox("allowlist"), "api.anthropic.com", "api.openai.com")

	agents := []struct{ name, key, headless string }{
		{"claude", "sk-ant-api03-MADE-UP-for-claude", "--print"}, {"codex", "sk-proj-MADE-UP-for-codex", "exec"},
	}
	for _, agent := range agents {
		login := p.command("login", agent.name, ".")
		login.Stdin = strings.NewReader(agent.key + "\r\n")
		stdout, stderr := expect(t, 0, login)
		lacks(t, stdout+stderr, "MADE-UP")
	}
	if rules := p.agentbox("allowlist", "--json"); rules != "[]" {
		t.Fatalf("the providers' hosts are still allowed: %s", rules)
	}
	for _, agent := range agents {
		assert.Contains(t, p.agentbox("exec", "--", agent.name+"-agent", agent.headless, "Look around"), "Looked around")
		requests := model.Requests()
		last := requests[len(requests)-1]
		assert.Contains(t, fmt.Sprint(last.Header), agent.key)
		assert.Contains(t, last.Output, "HOME=/home/agent")
		lacks(t, string(last.Body), "MADE-UP")
	}
	before := provider.connections.Load()
	p.guestFails("curl -fs -X POST http://127.0.0.1:3129/claude/v1/organizations/api_keys")
	p.agentbox("logout", "claude", ".")
	p.guestFails("curl -fs -d {} http://127.0.0.1:3129/claude/v1/messages")
	if provider.connections.Load() != before {
		t.Error("a refused request reached the provider")
	}
	assert.Contains(t, p.agentbox("allowlist"), "api.anthropic.com")
	p.agentbox("logout", "codex", ".")
	p.agentbox("stop")
	disk := read(t, machineFile("disk.qcow2"))
	if !strings.Contains(disk, "agentbox-placeholder") {
		t.Fatal("the search cannot see into the disk")
	}
	lacks(t, disk, "MADE-UP")
}
