package mcp

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

type fixture struct {
	t       *testing.T
	agent   *standin.Agent
	engine  *servermodes.Engine
	handler *handler
	url     string
}

func newFixture(t *testing.T, config Config, replies ...standin.Reply) *fixture {
	f := &fixture{t: t, agent: standin.New(t, replies...)}
	var err error
	f.engine, err = servermodes.New(servermodes.Config{Root: t.TempDir(), StateDir: t.TempDir(), Commands: f.agent.Commands(), Env: f.agent.Env()})
	assert.NoError(t, err)
	f.handler = New(f.engine, config).(*handler)
	server := httptest.NewServer(f.handler)
	f.url = server.URL
	t.Cleanup(func() {
		f.engine.Shutdown(t.Context())
		server.Close()
	})
	return f
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

type client struct {
	t *testing.T
	*sdk.ClientSession
}

func (f *fixture) connect(options *sdk.ClientOptions) client {
	f.t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).
		Connect(f.t.Context(), &sdk.StreamableClientTransport{Endpoint: f.url}, nil)
	assert.NoError(f.t, err)
	f.t.Cleanup(func() { session.Close() })
	return client{f.t, session}
}

type args = map[string]any

func (c client) call(tool string, arguments args) *sdk.CallToolResult {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	assert.NoError(c.t, err)
	return result
}

func textOf(content sdk.Content) string { return content.(*sdk.TextContent).Text }

// text returns a successful call's string, which must come in both forms.
func (c client) text(tool string, arguments args) string {
	c.t.Helper()
	result := c.call(tool, arguments)
	text := textOf(result.Content[0])
	if result.IsError || len(result.Content) != 1 {
		c.t.Fatalf("%s: %s", tool, text)
	}
	assert.Equal[any](c.t, "structured content", result.StructuredContent, args{"result": text})
	return text
}

func (c client) fails(tool string, arguments args, message string) {
	c.t.Helper()
	result := c.call(tool, arguments)
	assert.Equal(c.t, "isError", result.IsError, true)
	assert.Contains(c.t, textOf(result.Content[0]), message)
}

// request takes headers as "Name: value".
func (f *fixture) request(query, body string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url+query, strings.NewReader(body))
	assert.NoError(f.t, err)
	for _, header := range append([]string{"Content-Type: application/json", "Accept: application/json, text/event-stream"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (f *fixture) post(status int, query, body string, headers ...string) (text, sessionLine string) {
	f.t.Helper()
	response, err := http.DefaultClient.Do(f.request(query, body, headers...))
	assert.NoError(f.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	assert.NoError(f.t, err)
	if response.StatusCode != status {
		f.t.Errorf("%v: status %d, want %d: %s", headers, response.StatusCode, status, data)
	}
	return string(data), "Mcp-Session-Id" + ": " + response.Header.Get("Mcp-Session-Id")
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
