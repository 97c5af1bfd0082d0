// Package mcptest connects the official SDK's client to `agentbox mcp`.
package mcptest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Client is a session with a server that ends with the test.
type Client struct {
	*sdk.ClientSession
	// URL and Token are set over HTTP.
	URL, Token string
	t          *testing.T
}

// Stdio starts the command, which is `agentbox mcp`.
func Stdio(t *testing.T, server *exec.Cmd) Client {
	t.Helper()
	if server.Stderr == nil {
		server.Stderr = t.Output()
	}
	return connect(t, &sdk.CommandTransport{Command: server, TerminateDuration: 5 * time.Minute})
}

// HTTP is Stdio on a free port.
func HTTP(t *testing.T, server *exec.Cmd) Client {
	t.Helper()
	server.Args, server.Stderr = append(server.Args, "--http", "--port=0"), t.Output()
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		if err := server.Wait(); err != nil {
			t.Error(err)
		}
	})
	line, _ := bufio.NewReader(output).ReadString('\n')
	found := regexp.MustCompile(`(http://\S+) .*Bearer (\w+)`).FindStringSubmatch(line)
	if found == nil {
		t.Fatalf("the server printed %q", line)
	}
	client := connect(t, &sdk.StreamableClientTransport{Endpoint: found[1] + "?apiToken=" + found[2]})
	client.URL, client.Token = found[1], found[2]
	return client
}

func connect(t *testing.T, transport sdk.Transport) Client {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return Client{ClientSession: session, t: t}
}

// Try calls a tool with arguments in JSON. Each %s in them becomes a value, quoted.
func (c Client) Try(ctx context.Context, tool, arguments string, values ...string) (text string, failed bool) {
	var quoted []any
	for _, value := range values {
		encoded, _ := json.Marshal(value)
		quoted = append(quoted, encoded)
	}
	result, err := c.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, quoted...))})
	if err != nil {
		return err.Error(), true
	}
	return result.Content[0].(*sdk.TextContent).Text, result.IsError
}

// Call is Try for a call that must succeed.
func (c Client) Call(tool, arguments string, values ...string) string {
	c.t.Helper()
	text, failed := c.Try(c.t.Context(), tool, arguments, values...)
	if failed {
		c.t.Fatalf("%s: %.2000s", tool, text)
	}
	return text
}

// Refused is Try for a call that must fail.
func (c Client) Refused(tool, arguments string, values ...string) string {
	c.t.Helper()
	text, failed := c.Try(c.t.Context(), tool, arguments, values...)
	if !failed {
		c.t.Fatalf("%s succeeded: %.2000s", tool, text)
	}
	return text
}

// Command is the arguments of execute_command: a token and a command.
const Command = `{"workspaceToken": %s, "command": %s}`

// Open returns a workspace's token.
func (c Client) Open(name string) string {
	c.t.Helper()
	return c.Call("open_workspace", `{"workspaceName": %s}`, name)
}

// Run returns the output of a command that must succeed.
func (c Client) Run(token, command string) string {
	c.t.Helper()
	return c.Call("execute_command", Command, token, command)
}
