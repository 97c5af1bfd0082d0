package mcp

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
)

func TestRunPrompt(t *testing.T) {
	f := newFixture(t, Config{})
	c := f.connect(nil)
	assert.Equal(t, "answer", c.text("run_prompt", args{
		"prompt": "hello", "workspace": "a/b", "model": "opus", "thinking": "high", "system_prompt": "S", "append_system_prompt": "A", "json_schema": nil,
	}), "echo: hello")
	call := f.agent.Last()
	assert.Equal(t, "call", []string{call.Dir, call.SystemPrompt, call.AppendSystemPrompt}, []string{filepath.Join(f.engine.Root(), "a/b"), "S", "A"})
	assert.Contains(t, strings.Join(call.Args, " "), "--model opus", "--effort high")

	session := func(arguments args) any { return c.call("run_prompt", arguments).Meta["sessionId"] }
	assert.Equal[any](t, "continued", session(args{"prompt": "p", "workspace": "a/b", "no_continue": false}), call.SessionID)
	if session(args{"prompt": "p", "workspace": "a/b"}) == call.SessionID {
		t.Error("a call continued without being asked to")
	}
	assert.Equal[any](t, "resumed", session(args{"prompt": "p", "resume": call.SessionID}), call.SessionID)
}

func TestSchemaAndFailures(t *testing.T) {
	f := newFixture(t, Config{}, standin.Reply{Text: "no"}, standin.Reply{Text: `Yes: {"n": 1}`})
	c := f.connect(nil)
	assert.Equal(t, "answer", c.text("run_prompt", args{"prompt": "p", "json_schema": args{"required": []string{"n"}}}), `{"n":1}`)
	const failed = "Error executing tool run_prompt: "
	c.fails("run_prompt", args{"prompt": "p", "json_schema": args{"type": "array"}}, failed+"agent output did not match json_schema: ")
	c.fails("run_prompt", args{"prompt": "p", "json_schema": args{"type": 7}}, failed+"invalid JSON schema")
	c.fails("run_prompt", args{"prompt": "p", "workspace": "../x"}, failed+"invalid workspace subpath: '../x'")
	c.fails("run_prompt", args{"prompt": "p", "thinking": "huge"}, failed+"unknown effort")
	c.fails("run_prompt", nil, "prompt")
	f.agent.Script(standin.Reply{Failure: "API Error: 401"})
	c.fails("run_prompt", args{"prompt": "p"}, failed+"agent exited with code 1: API Error: 401")
}

func TestBranch(t *testing.T) {
	f := newFixture(t, Config{}, standin.Reply{Shell: "git commit -q --allow-empty -m Done && touch left", Text: "Finished."})
	repo := gittest.NewAt(t, f.engine.Root())
	result := f.connect(nil).call("run_prompt", args{"prompt": "p", "branch": "topic"})
	changes := `{"branch":"topic","commits":[{"id":"` + repo.Git("rev-parse", "topic") + `","subject":"Done"}],"uncommitted":["left"]}`
	assert.Equal(t, "content", []string{textOf(result.Content[0]), textOf(result.Content[1])}, []string{"Finished.", changes})
	assert.Equal(t, "structured content", jsonText(result.StructuredContent), `{"changes":`+changes+`,"result":"Finished."}`)
}

func TestProgressAndCancellation(t *testing.T) {
	f := newFixture(t, Config{}, standin.Reply{Deltas: []string{"Reading\nthe code"}, Gate: filepath.Join(t.TempDir(), "never")})
	f.handler.heartbeat = 5 * time.Millisecond
	var heard atomic.Int32
	c := f.connect(&sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *sdk.ProgressNotificationClientRequest) {
		if note.Params.ProgressToken == "job" && note.Params.Message == "Reading the code" {
			heard.Add(1)
		}
	}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = c.CallTool(ctx, &sdk.CallToolParams{Name: "run_prompt", Arguments: args{"prompt": "p"}, Meta: sdk.Meta{"progressToken": "job"}})
	}()
	eventually(t, "progress from a silent agent", func() bool { return heard.Load() >= 3 })
	c.fails("run_prompt", args{"prompt": "p"}, "workspace "+f.engine.Root()+" is busy with another run")
	cancel()
	eventually(t, "the run's end", func() bool { return len(f.engine.Runs()) == 0 })
	assert.NoError(t, c.Ping(t.Context(), nil))
}

func TestEitherWayOfLeavingEndsTheRun(t *testing.T) {
	for _, way := range []string{"notification", "disconnection"} {
		t.Run(way, func(t *testing.T) {
			f := newFixture(t, Config{}, standin.Reply{Shell: "sleep 600"})
			_, session := f.post(200, "", initialize)
			response, err := http.DefaultClient.Do(f.request("", `{"jsonrpc":"2.0","id":2,"method":"tools/call",
				"params":{"name":"run_prompt","arguments":{"prompt":"p"},"_meta":{"progressToken":1}}}`, session))
			assert.NoError(t, err)
			defer response.Body.Close()
			eventually(t, "the agent's start", func() bool { return len(f.agent.Calls()) == 1 })
			if way == "notification" {
				f.post(202, "", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`, session)
			} else {
				response.Body.Close()
			}
			eventually(t, "the run's end", func() bool { return len(f.engine.Runs()) == 0 })
		})
	}
}
