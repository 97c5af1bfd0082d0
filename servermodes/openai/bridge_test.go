package openai

import (
	"regexp"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

const (
	withTools = hello + `,"tools":[{"type":"function","function":{"name":"now"}},{"type":"function","function":{"name":"weather",
		"description":"Looks outside.","parameters":{"type":"object","required":["city"],"properties":{"city":{"type":"string"}}}}}]`
	callWeather = `{"tool_calls":[{"name":"weather","arguments":{"city":"Oslo"}}]}`
	callBoth    = `{"tool_calls":[{"name":"weather","arguments":{"city":"Oslo"}},{"arguments":{}},{"name":"now"}]}`
)

func TestToolCalls(t *testing.T) {
	f := newFixture(t, standin.Reply{Text: callBoth})
	ids := regexp.MustCompile(`call_[0-9a-f]{24}`)
	const weather = `"id":"ID","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}`
	const now = `"id":"ID","type":"function","function":{"name":"now","arguments":"{}"}`
	assert.Contains(t, ids.ReplaceAllString(f.post(withTools).text(200), "ID"),
		`"message":{"role":"assistant","content":null,"tool_calls":[{`+weather+`},{`+now+`}]},"finish_reason":"tool_calls"`)
	assert.Contains(t, f.agent.Last().SystemPrompt, `"name":"weather","description":"Looks outside.","parameters":{"type":"object"`, callFormat)

	frames := f.post(withTools + `,"stream":true`).frames()
	frames[1] = ids.ReplaceAllString(frames[1], "ID")
	assert.Equal(t, "frames", frames, []string{
		choices(`{"role":"assistant"}`, "null"), choices(`{"tool_calls":[{"index":0,`+weather+`},{"index":1,`+now+`}]}`, "null"),
		choices(`{}`, `"tool_calls"`), done,
	})
	assert.Equal(t, "choice none", f.post(withTools+`,"tool_choice":"none"`).content(), callBoth)
	assert.Equal(t, "its system prompt", f.agent.Last().SystemPrompt, "")
}

func TestSpellingsOfACall(t *testing.T) {
	for _, answer := range []string{
		"I will look.\n```json\n" + callWeather + "\n```",
		`{"tool_calls":[{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}]}`,
		`{"tool_calls":[{"type":"function","function":{"name":"weather","arguments":{"city":"Oslo"}}}]}`,
	} {
		assert.Equal(t, answer, findCalls(answer), []functionCall{{"weather", `{"city":"Oslo"}`}})
	}
	for _, answer := range []string{"It rains.", `{"tool_calls":[]}`, `{"tool_calls":"none"}`, `{"tool_calls":[7]}`, `[1]`} {
		assert.Equal(t, answer, findCalls(answer), nil)
	}
}

func TestWrongCallsAreCorrected(t *testing.T) {
	for _, c := range []struct{ options, answer, reason string }{
		{``, `{"tool_calls":[{"name":"rm"}]}`, `there is no function "rm"; there are: now, weather`},
		{``, `{"tool_calls":[{"name":"weather","arguments":{"city":1}}]}`, "do not match its parameters"},
		{``, `{"tool_calls":[{"name":"now","arguments":"{"}]}`, "must be a JSON object"},
		{``, `{"tool_calls":[{"name":"now"`, "not valid JSON"},
		{`,"tool_choice":"required"`, "It rains.", "a function call is required"},
		{`,"tool_choice":{"type":"function","function":{"name":"weather"}}`, callBoth, "only weather may be called"},
		{`,"parallel_tool_calls":false`, callBoth, "only one function"},
		{titleFormat, "It rains.", "response is not valid JSON"},
	} {
		f := newFixture(t, standin.Reply{Text: c.answer}, standin.Reply{Text: callWeather})
		assert.Equal(t, "calls", len(f.post(withTools + c.options).completion().Choices[0].Message.ToolCalls), 1)
		assert.Contains(t, f.agent.Last().Prompt, c.reason)
	}
	newFixture(t).post(withTools+`,"tool_choice":"required"`).refused(422, "tool call validation failed after 3 retries")
}

func TestFinalAnswerBesideTools(t *testing.T) {
	f := newFixture(t, standin.Reply{Text: `So: {"title": "Emma"}`})
	assert.Equal(t, "free", f.post(withTools+`,"tool_choice":"sometimes"`).content(), `So: {"title": "Emma"}`)
	assert.Equal(t, "with a schema", f.post(withTools+titleFormat).content(), `{"title":"Emma"}`)
	assert.Contains(t, f.agent.Last().SystemPrompt, `"required":["title"]`)
	f.agent.Script(standin.Reply{Text: "{}"})
	f.post(withTools+titleFormat).refused(422, "json_schema validation failed after 3 retries")
}

func TestTheAgentsOwnTools(t *testing.T) {
	f := newFixture(t)
	for header, want := range map[string]string{"Accept: */*": "", "X-Aicodebox-Tools-Allowlist: Read": "Read", "X-Aicodebox-No-Tools: 0": "all"} {
		f.post(withTools, header).completion()
		call := f.agent.Last()
		tools, limited := call.Option("--tools")
		if !limited {
			tools = "all"
		}
		assert.Equal(t, header, tools, want)
		assert.Equal(t, "keeps its system prompt", call.SystemPrompt == "", want != "")
		assert.Contains(t, call.SystemPrompt+call.AppendSystemPrompt, callFormat)
	}

	codex := newFixtureWith(t, servermodes.Config{Root: t.TempDir(), Agent: servermodes.Codex}, standin.Reply{Text: callWeather})
	assert.Equal(t, "finish", codex.post(withTools).completion().Choices[0].FinishReason, "tool_calls")
	codex.post(withTools, "X-Aicodebox-No-Tools: 1").refused(400, "codex cannot limit its own tools")
}
