package openai

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentbox/internal/assert"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

const (
	streamed = hello + `,"stream":true`
	done     = "data: [DONE]"
)

func choices(delta, finishReason string) string {
	return `[{"index":0,"delta":` + delta + `,"finish_reason":` + finishReason + `}]`
}

func TestTokensArriveWhileTheAgentWorks(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	f := newFixture(t, standin.Reply{Deltas: []string{"One", " two\n\n"}, Gate: gate, StopReason: "max_tokens"})
	f.handler.keepAlive = time.Hour
	response := f.post(streamed + `,"stream_options":{"include_usage":true}`)
	assert.Equal(t, "type", response.header.Get("Content-Type"), "text/event-stream")
	assert.Contains(t, response.frame(), `data: {"id":"chatcmpl-`, `"model":"claude"`, choices(`{"role":"assistant","content":""}`, "null"))
	assert.Contains(t, response.frame(), choices(`{"content":"One"}`, "null"))
	f.post(hello).refused(409, "workspace busy, retry later")

	assert.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.Equal(t, "frames", response.frames(), []string{
		choices(`{"content":" two\n\n"}`, "null"), choices(`{}`, `"length"`),
		`[],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}`, done,
	})
}

func TestSilentStreamLivesUntilTheClientLeaves(t *testing.T) {
	f := newFixture(t, standin.Reply{Shell: "sleep 600"})
	f.handler.keepAlive = time.Millisecond
	response := f.post(streamed)
	response.frame()
	assert.Contains(t, response.frame(), choices(`{"content":""}`, "null"))
	assert.NoError(t, response.hangUp())
	f.awaitIdle()
}

func TestFailureIsAnErrorFrame(t *testing.T) {
	frames := newFixture(t, standin.Reply{Deltas: []string{"Half"}, Failure: "API Error: 500"}).post(streamed).frames()
	assert.Equal(t, "last frames", frames[len(frames)-3:], []string{
		choices(`{"content":"Half"}`, "null"),
		`data: {"detail":"agent exited with code 1: API Error: 500","error":{"message":"agent exited with code 1: API Error: 500",` +
			`"type":"server_error","param":null,"code":"agent_failed"}}`,
		done,
	})
}

func TestNativeEvents(t *testing.T) {
	long := strings.Repeat("x", 200<<10)
	f := newFixture(t, standin.Reply{Lines: []string{long}, Text: "{}"})
	f.handler.keepAlive = time.Hour
	const asked = streamed + `,"stream_options":{"include_aicodebox_events":true}`
	order := func(frames []string) (kinds []string) {
		for _, frame := range frames {
			kind := "chunk"
			if data, native := strings.CutPrefix(frame, "event: aicodebox.native\ndata: "); native {
				kind = decode[servermodes.Event](t, data).Type
			}
			kinds = append(kinds, kind)
		}
		return kinds
	}
	live := f.post(asked).frames()
	assert.Equal(t, "live", order(live), strings.Fields("chunk system raw_stdout stream_event chunk assistant result chunk chunk"))
	assert.Contains(t, live[2], `{"sequence":2,"attempt":0,"backend":"claude","eventType":"raw_stdout","event":{"line":"`+long)

	buffered := f.post(asked + `,"response_format":{"type":"json_object"}`).frames()
	assert.Equal(t, "buffered", order(buffered), strings.Fields("system raw_stdout stream_event assistant result chunk chunk chunk chunk"))
	assert.Equal(t, "answer", buffered[5:7], []string{choices(`{"role":"assistant"}`, "null"), choices(`{"content":"{}"}`, "null")})
}
