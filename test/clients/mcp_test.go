//go:build e2e

package clients

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"agentbox/internal/assert"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s *server) connect(path string, options *mcp.ClientOptions) *mcp.ClientSession {
	s.t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).
		Connect(s.t.Context(), &mcp.StreamableClientTransport{Endpoint: s.url + path + "?apiToken=" + mcpToken}, nil)
	assert.NoError(s.t, err)
	s.t.Cleanup(func() { session.Close() })
	return session
}

// callTool returns all of a result's text, after "failed: " for an error.
func callTool(t *testing.T, session *mcp.ClientSession, name string, arguments object) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	assert.NoError(t, err)
	var text strings.Builder
	if result.IsError {
		text.WriteString("failed: ")
	}
	for _, content := range result.Content {
		text.WriteString(content.(*mcp.TextContent).Text)
	}
	return text.String()
}

func TestMCPClient(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		session := s.connect("/mcp/", nil)
		callTool(t, session, "write_file", object{"path": "job/in.txt", "content": "quiet"})
		s.model.runs("tr a-z A-Z <in.txt >out.txt")
		assert.Equal(t, "answer", callTool(t, session, "run_prompt", object{"prompt": "Shout it.", "workspace": "job", "append_system_prompt": "Be brief."}), "Done.")
		s.model.saw("Shout it.", "Be brief.")
		assert.Equal(t, "file", callTool(t, session, "read_file", object{"path": "job/out.txt"}), "QUIET")
		callTool(t, session, "delete_file", object{"path": "job/in.txt"})
		assert.Equal(t, "folder", callTool(t, session, "list_files", object{"path": "job"}), `{"path":"job","entries":[{"name":"out.txt","type":"file"}]}`)

		s.model.says(`{"title": "Emma"}`)
		again := object{"prompt": "Name a book.", "workspace": "job", "no_continue": false, "json_schema": objectWith("title")}
		assert.Equal(t, "schema", callTool(t, session, "run_prompt", again), `{"title":"Emma"}`)
		s.model.saw("Shout it.", "Name a book.")

		s.model.runs("git commit -q --allow-empty -m 'From a tool'")
		onBranch := callTool(t, session, "run_prompt", object{"prompt": "Commit.", "branch": "topic"})
		assert.Contains(t, onBranch, "From a tool", s.repo.Git("rev-parse", "topic"))

		s.model.fails()
		assert.Contains(t, callTool(t, session, "run_prompt", object{"prompt": "hello"}), "failed: Error executing tool run_prompt: agent exited with code 1")
	})
}

func TestMCPCancellationEndsTheAgentsCommand(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		var reports atomic.Int32
		session := s.connect("/mcp", &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { reports.Add(1) },
		})
		s.model.runs(`sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600'`)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "run_prompt", Arguments: object{"prompt": "Wait."}, Meta: mcp.Meta{"progressToken": 1}})
		}()
		var pid []byte
		eventually(t, "the command's start, and progress", func() bool {
			pid, _ = os.ReadFile(filepath.Join(s.repo.Dir, "pid"))
			return pid != nil && reports.Load() > 0
		})
		cancel()
		eventually(t, "the command's end", func() bool {
			// A process that has ended has no command line, even before it is reaped.
			command, _ := os.ReadFile(filepath.Join("/proc", strings.TrimSpace(string(pid)), "cmdline"))
			return len(command) == 0
		})
	})
}

func TestMCPConformance(t *testing.T) {
	s := start(t, "claude", "CLAUDEBOX_API_MODE=1", "CLAUDEBOX_MCP_MODE=1")
	s.conforms(s.url + "/mcp")
}

func TestHostMCPConformance(t *testing.T) {
	s := start(t, "claude", "CLAUDEBOX_MCP_MODE=1")
	cmd := exec.CommandContext(t.Context(), filepath.Join(installed.bin, "agentbox"), "mcp", "--http", "--port", "0")
	cmd.Env = append(s.env, "AGENTBOX_MCP_TOKEN="+mcpToken) //nolint:gocritic // It is a copy for one process.
	output, err := cmd.StdoutPipe()
	assert.NoError(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(output).ReadString('\n')
	assert.NoError(t, err)
	s.conforms(regexp.MustCompile(`http://\S+`).FindString(line) + "?apiToken=" + mcpToken)
}

func (s *server) conforms(url string) {
	t := s.t
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"} {
		report := s.shell(`node --import ./node20.mjs node_modules/.bin/conformance server --url '` + url + `' --scenario ` + scenario)
		assert.Contains(t, report, " 0 failed")
		if strings.Contains(report, "Passed: 0/") {
			t.Errorf("%s checked nothing:\n%s", scenario, report)
		}
	}
}

func TestClaudeCodeConnects(t *testing.T) {
	standalone := start(t, "claude", "CLAUDEBOX_MCP_MODE=1", "CLAUDEBOX_MCP_MODE_TOKEN="+mcpToken)
	for path, s := range map[string]*server{"/mcp/": startBoth(t, "claude"), "/": standalone} {
		s.shell(`cd && claude mcp add --transport http box $URL` + path + ` --header "Authorization: Bearer $MCP_TOKEN"`)
		assert.Contains(t, s.shell(`cd && claude mcp list`), "Connected")
	}
}

func TestMCPWithCurl(t *testing.T) {
	s := startBoth(t, "claude",
		"CLAUDEBOX_MCP_MODE_ALLOWED_HOSTS=127.0.0.1:*,mcp.example", "CLAUDEBOX_MCP_MODE_ALLOWED_ORIGINS=https://mcp.example")
	const post = `curl -sS -i $URL/mcp/ -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' `
	const token = `-H "Authorization: Bearer $MCP_TOKEN" `
	const initialize = `-d '{"jsonrpc":"2.0","id":1,"method":"initialize",` +
		`"params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"curl","version":"1"}}}'`
	_, session, _ := strings.Cut(s.shell(post+token+initialize), "Mcp-Session-Id: ")
	session, _, _ = strings.Cut(session, "\r")
	assert.Contains(t, s.shell(post+token+`-H 'mcp-session-id: `+session+`' -d '{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}'`),
		"run_prompt", "list_files", "read_file", "write_file", "delete_file")
	for headers, status := range map[string]string{
		`-H "Authorization: Bearer $API_TOKEN" `:                           "401", //nolint:gocritic // More options follow it.
		token + `-H 'Host: mcp.example' -H 'Origin: https://mcp.example' `: "200",
		token + `-H 'Host: other.example' `:                                "421",
		token + `-H 'Origin: https://other.example' `:                      "403",
	} {
		assert.Contains(t, s.shell(post+headers+initialize), "HTTP/1.1 "+status)
	}
}
