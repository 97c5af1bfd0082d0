package hostmcp

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"agentbox/internal/assert"
	"agentbox/internal/hostmcp/mcptest"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

// ask takes headers as names and values in turn.
func ask(t *testing.T, c mcptest.Client, method, body string, headers ...string) (string, http.Header) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.URL, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	headers = append([]string{"Authorization", "Bearer " + c.Token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("status %d %s %s", response.StatusCode, response.Header.Get("Access-Control-Allow-Origin"), text), response.Header
}

func TestHTTPAdmitsOnlyItsOwnClients(t *testing.T) {
	const page, ping = "https://chat.example", `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	h := newHost(t)
	c := mcptest.HTTP(t, h.command("mcp", "--allowed-origins", "https://other.example", page))
	for _, check := range []struct {
		want, method, body string
		headers            []string
	}{
		{"status 200 " + page, "POST", initialize, []string{"Origin", page}},
		{"status 204 " + page, "OPTIONS", "", []string{"Origin", page, "Authorization", ""}},
		{"status 401", "POST", initialize, []string{"Authorization", ""}},
		{"status 401", "POST", initialize, []string{"Authorization", "Bearer wrong"}},
		{`status 403  {"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Origin not allowed"}}`, "POST", initialize, []string{"Origin", "https://foreign.example"}},
		{"status 403", "POST", initialize, []string{"Host", "rebound.example"}},
		{"missing or invalid mcp-session-id", "POST", ping, nil},
		{"status 404", "POST", ping, []string{"Mcp-Session-Id", "ended"}},
	} {
		answer, _ := ask(t, c, check.method, check.body, check.headers...)
		assert.Contains(t, answer, check.want)
	}

	brief := mcptest.HTTP(t, h.command("mcp", "--idle-timeout", "1000"))
	equal(t, brief.Token, c.Token)
	_, opened := ask(t, brief, "POST", initialize)
	// Each look at the session would renew it.
	eventually(t, "the idle session's end", func() bool {
		time.Sleep(2 * time.Second)
		answer, _ := ask(t, brief, "POST", ping, "Mcp-Session-Id", opened.Get("Mcp-Session-Id"))
		return strings.Contains(answer, "status 404")
	})
}
