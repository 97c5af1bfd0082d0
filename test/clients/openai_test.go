//go:build e2e

package clients

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/assert"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
)

const callWeather = `{"tool_calls":[{"name":"weather","arguments":{"city":"Oslo"}}]}`

type (
	params  = openai.ChatCompletionNewParams
	message = openai.ChatCompletionMessageParamUnion
	object  = map[string]any
)

func ask(text string) params { return params{Messages: []message{openai.UserMessage(text)}} }

func objectWith(property string) object {
	return object{"type": "object", "required": []string{property}, "properties": object{property: object{"type": "string"}}}
}

func (s *server) openai() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(s.url+"/openai/v1"), option.WithAPIKey(apiToken)))
}

func (s *server) complete(request params, options ...option.RequestOption) *openai.ChatCompletion {
	s.t.Helper()
	reply, err := s.openai().Chat.Completions.New(s.t.Context(), request, options...)
	assert.NoError(s.t, err)
	return reply
}

// stream calls heard with each piece of text.
func (s *server) stream(request params, heard func(string)) (openai.ChatCompletion, error) {
	stream := s.openai().Chat.Completions.NewStreaming(s.t.Context(), request)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		chunk := stream.Current()
		if !whole.AddChunk(chunk) {
			s.t.Errorf("the SDK cannot add %s", chunk.RawJSON())
		}
		if len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content != "" && heard != nil {
			heard(chunk.Choices[0].Delta.Content)
		}
	}
	return whole.ChatCompletion, stream.Err()
}

func TestGoSDKConversation(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		models, err := s.openai().Models.List(t.Context())
		assert.NoError(t, err)
		request := params{Model: "claudebox/" + models.Data[0].ID, ReasoningEffort: shared.ReasoningEffortHigh, Messages: []message{
			openai.DeveloperMessage("Answer like a pirate."), openai.UserMessage("My cat is Miso."), openai.AssistantMessage("Arr."), openai.UserMessage("Who is my cat?"),
		}}
		reply := s.complete(request)
		assert.Equal(t, "reply", []any{reply.Model, reply.Choices[0].Message.Content, reply.Usage.TotalTokens}, []any{request.Model, "Hello there.", int64(2)})
		s.model.saw("Answer like a pirate.", "My cat is Miso.", "Who is my cat?", models.Data[0].ID)

		request = ask("/cost of a ship?")
		request.ReasoningEffort, request.StreamOptions.IncludeUsage = shared.ReasoningEffortHigh, openai.Bool(true)
		streamed, err := s.stream(request, nil)
		assert.NoError(t, err)
		assert.Equal(t, "stream", []any{streamed.Choices[0].Message.Content, streamed.Choices[0].FinishReason, streamed.Usage.TotalTokens}, []any{"Hello there.", "stop", int64(2)})
		s.model.saw("/cost of a ship?")
		assert.Equal(t, "the effort is sent", strings.Contains(string(s.model.last().Body), `"effort":"high"`), true)
		assert.Equal(t, "the conversation is new", s.model.last().Mentions("Miso"), false)

		var response *http.Response
		continued := s.complete(ask("And of a boat?"), option.WithHeader("X-Claude-Continue", "1"), option.WithResponseInto(&response))
		s.model.saw("/cost of a ship?", "And of a boat?")
		assert.Equal(t, "a later turn's tokens", continued.Usage.TotalTokens, 2)
		s.complete(ask("Something else."))
		s.complete(ask("And of a raft?"), option.WithHeader("X-Aicodebox-Resume", response.Header.Get("X-Aicodebox-Session-Id")))
		s.model.saw("And of a boat?", "And of a raft?")
	})
}

func TestGoSDKGetsTokensBeforeTheModelFinishes(t *testing.T) {
	s := startBoth(t, "claude")
	resume := make(chan struct{})
	s.model.pauses("One,", " two.", resume)
	var pieces []string
	_, err := s.stream(ask("Count."), func(piece string) {
		if pieces = append(pieces, piece); len(pieces) == 1 {
			close(resume)
		}
	})
	assert.NoError(t, err)
	assert.Equal(t, "pieces", pieces, []string{"One,", " two."})
}

func TestGoSDKToolsAndSchema(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		request := ask("What shall I read in this weather?")
		request.Tools = []openai.ChatCompletionToolUnionParam{
			openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{Name: "weather", Parameters: objectWith("city")}),
		}
		request.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "book", Schema: objectWith("title")},
		}
		s.model.says(`{"tool_calls":[{"name":"weather","arguments":{}}]}`, callWeather)
		asked, err := s.stream(request, nil)
		assert.NoError(t, err)
		call := asked.Choices[0].Message.ToolCalls[0]
		assert.Equal(t, "call", []string{asked.Choices[0].FinishReason, call.Function.Name, call.Function.Arguments}, []string{"tool_calls", "weather", `{"city":"Oslo"}`})
		s.model.saw("What shall I read", "missing property 'city'", `"name":"weather"`)
		if s.agent == "claude" {
			var sent struct{ Tools []object }
			assert.NoError(t, json.Unmarshal(s.model.last().Body, &sent))
			assert.Equal(t, "the agent's own tools", len(sent.Tools), 0)
		}

		s.model.says(`{"title": "Emma"}`)
		request.Messages = append(request.Messages, asked.Choices[0].Message.ToParam(), openai.ToolMessage("sleet and 2 degrees", call.ID))
		assert.Equal(t, "answer", s.complete(request).Choices[0].Message.Content, `{"title":"Emma"}`)
		s.model.saw("TOOL RESULT weather ("+call.ID+")", "sleet and 2 degrees")

		request.Tools = nil
		assert.Equal(t, "answer without tools", s.complete(request).Choices[0].Message.Content, `{"title":"Emma"}`)
	})
}

func TestGoSDKImages(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		withImage := func(address string) params {
			return params{Messages: []message{openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.TextContentPart("What is this?"), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: address}),
			})}}
		}
		encoded := base64.StdEncoding.EncodeToString(picture())
		for i, address := range []string{"data:image/png;base64," + encoded, pictureURL} {
			s.complete(withImage(address), option.WithHeader("X-Aicodebox-Continue", "1"))
			s.model.saw("What is this?", "[See image: ")
			assert.Equal(t, "images that the model sees", strings.Count(string(s.model.last().Body), encoded), i+1)
		}
		assert.Equal(t, "Git's status", s.repo.Git("status", "--porcelain"), "")
		_, err := s.openai().Chat.Completions.New(t.Context(), withImage("http://unlisted.example/square.png"))
		wantStatus(t, err, 400, "403 Forbidden")
	})
}

func wantStatus(t *testing.T, err error, status int, text string) {
	t.Helper()
	failure, ok := errors.AsType[*openai.Error](err)
	if !ok {
		t.Fatalf("got %v, want status %d", err, status)
	}
	assert.Equal(t, "status", failure.StatusCode, status)
	assert.Contains(t, failure.Message, text)
}

func TestGoSDKErrors(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		completions := s.openai().Chat.Completions
		_, err := completions.New(t.Context(), ask("hello"), option.WithAPIKey(mcpToken))
		wantStatus(t, err, 401, "invalid bearer token")

		s.model.fails()
		_, err = completions.New(t.Context(), ask("hello"))
		wantStatus(t, err, 502, "agent exited with code 1")
		assert.Equal(t, "calls, which the SDK must not repeat", s.model.callCount(), 1)
		if _, err = s.stream(ask("hello"), nil); err == nil || !strings.Contains(err.Error(), "agent exited with code 1") {
			t.Errorf("the stream ended with %v", err)
		}

		s.model.runs("sleep 600")
		_, err = completions.New(t.Context(), ask("hello"), option.WithHeader("X-Aicodebox-Timeout-Seconds", "1"))
		wantStatus(t, err, 504, "timeout after 1s")
	})
}

func TestGoSDKBranch(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		s.model.runs("git commit -q --allow-empty -m 'From a chat'; env")
		reply := s.complete(ask("Commit."), option.WithHeader("X-Aicodebox-Branch", "topic"))
		assert.Equal(t, "the branch's commit", s.repo.Git("log", "--format=%s", "trunk..topic"), "From a chat")
		assert.Contains(t, reply.JSON.ExtraFields["aicodebox_changes"].Raw(), s.repo.Git("rev-parse", "topic"))
		assert.Contains(t, s.model.last().Output, "HOME=")
		assert.Equal(t, "a token reached the agent", slices.ContainsFunc([]string{apiToken, mcpToken}, s.model.scripted.Saw), false)
	})
}

func TestNodeSDK(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		scenario := func(name string) {
			t.Helper()
			s.shell(`OPENAI_BASE_URL=$URL/openai/v1 OPENAI_API_KEY=$API_TOKEN node openai.mjs ` + name)
		}
		scenario("chat")
		scenario("stream")
		s.model.says(callWeather, "Take a coat.")
		scenario("tools")
		s.model.saw("sleet and 2 degrees")
		s.model.says(`{"title": "Emma"}`)
		scenario("schema")
		s.model.fails()
		scenario("errors")
		assert.Equal(t, "calls, which the SDK must not repeat", s.model.callCount(), 2)
	})
}

func TestOpenAIWithCurl(t *testing.T) {
	s := start(t, "claude", "CLAUDEBOX_API_MODE=1")
	assert.Contains(t, s.shell(`curl -fsS $URL/openai/v1/models`), `"id":"haiku"`, `"id":"sonnet"`, `"id":"opus"`, `"id":"opusplan"`)
	chat := func(more string) string {
		return s.shell(`curl -fsS $URL/openai/v1/chat/completions -H 'Content-Type: application/json' -H 'Authorization: Bearer anything' ` +
			`-d '{"model":"claudebox/haiku","messages":[{"role":"user","content":"hello"}]` + more + `}'`)
	}
	assert.Contains(t, chat(""), `"content":"Hello there."`)
	assert.Contains(t, chat(`,"stream":true`), `"delta":{"content":"Hello there."}`, "data: [DONE]\n\n")
	assert.Contains(t, chat(`,"stream":true,"stream_options":{"include_aicodebox_events":true}`),
		"event: aicodebox.native\n"+`data: {"sequence":1,"attempt":0,"backend":"claude"`, `"eventType":"result"`)
}
