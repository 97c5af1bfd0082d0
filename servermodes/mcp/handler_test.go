package mcp

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func TestToken(t *testing.T) {
	f := newFixture(t, Config{Token: "a+b/c"})
	text, _ := f.post(401, "", initialize)
	assert.Equal(t, "refusal", text, `{"detail":"unauthorized"}`+"\n")
	f.post(401, "", initialize, "Authorization: Bearer wrong")
	f.post(401, "?apiToken=wrong", initialize)
	f.post(200, "?apiToken=a%2Bb%2Fc", initialize)
	_, session := f.post(200, "", initialize, "Authorization: Bearer a+b/c")
	f.post(401, "", `{"jsonrpc":"2.0","id":2,"method":"ping"}`, session)
	f.post(421, "", initialize, "Authorization: Bearer a+b/c", "Host: rebound.example")
}

func TestHostAndOrigin(t *testing.T) {
	f := newFixture(t, Config{})
	f.post(200, "", initialize, "Host: localhost:9", "Origin: http://localhost:3000")
	f.post(421, "", initialize, "Host: mcp.example")
	f.post(403, "", initialize, "Origin: https://mcp.example")

	f = newFixture(t, Config{AllowedHosts: []string{"mcp.example"}, AllowedOrigins: []string{"https://mcp.example"}})
	f.post(200, "", initialize, "Host: mcp.example", "Origin: https://mcp.example")
	f.post(403, "", initialize, "Host: mcp.example", "Origin: http://mcp.example")
	f.post(421, "", initialize)
}

func TestSessions(t *testing.T) {
	const list = `{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}`
	f := newFixture(t, Config{})
	text, session := f.post(200, "", initialize)
	assert.Contains(t, text, "event: message\n", `"name":"aicodebox"`, `"protocolVersion":"2024-11-05"`)
	text, _ = f.post(200, "", list, session)
	assert.Contains(t, text, `"name":"run_prompt"`)
	f.post(202, "", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session)

	text, _ = f.post(400, "", list)
	assert.Equal(t, "no session", text, `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Bad Request: Missing session ID"}}`+"\n")
	text, _ = f.post(404, "", list, "Mcp-Session-Id"+": gone")
	assert.Equal(t, "unknown session", text, `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Session not found"}}`+"\n")
	f.post(400, "", "{", session)
	f.post(400, "", "{")
}

func TestToolList(t *testing.T) {
	listed, err := newFixture(t, Config{}).connect(nil).ListTools(t.Context(), nil)
	assert.NoError(t, err)
	got := map[string]string{}
	for _, tool := range listed.Tools {
		got[tool.Name] = strings.Join(slices.Sorted(maps.Keys(tool.InputSchema.(args)["properties"].(args))), " ")
		assert.Contains(t, jsonText(tool.OutputSchema), `"result":{"type":"string"}`)
	}
	assert.Equal(t, "arguments", got, map[string]string{
		"run_prompt": "append_system_prompt branch json_schema model no_continue prompt resume system_prompt thinking workspace",
		"list_files": "path", "read_file": "path", "write_file": "content path", "delete_file": "path",
	})
}
