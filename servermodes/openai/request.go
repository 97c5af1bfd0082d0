package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
)

// maxBodyBytes leaves room for one image of the largest size in base64.
const maxBodyBytes = 72 << 20

// chatRequest holds the fields that have an effect. Others are accepted and dropped.
type chatRequest struct {
	Model         string    `json:"model"`
	Messages      []message `json:"messages"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage  bool `json:"include_usage"`
		IncludeEvents bool `json:"include_aicodebox_events"`
	} `json:"stream_options"`
	Tools             []tool          `json:"tools"`
	ToolChoice        json.RawMessage `json:"tool_choice"`
	ParallelToolCalls *bool           `json:"parallel_tool_calls"`
	ResponseFormat    *responseFormat `json:"response_format"`
	ReasoningEffort   string          `json:"reasoning_effort"`
}

type message struct {
	Role       string     `json:"role"`
	Content    content    `json:"content"`
	Name       string     `json:"name"`
	ToolCalls  []toolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

func (m message) isSystem() bool { return m.Role == "system" || m.Role == "developer" }

func (m message) isToolResult() bool { return m.Role == "tool" || m.Role == "function" }

// content arrives as a string, a list of parts or null.
type content []part

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text"`
	Refusal  string   `json:"refusal"`
	ImageURL imageURL `json:"image_url"`
}

const (
	textPart    = "text"
	refusalPart = "refusal"
	imagePart   = "image_url"
)

func (c *content) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: textPart}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) String() string {
	texts := make([]string, len(c))
	for i, part := range c {
		texts[i] = part.Text + part.Refusal
	}
	return strings.Join(texts, "\n")
}

// imageURL arrives as {"url": ...}, or from older clients as the bare string.
type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &u.URL)
	}
	type object imageURL
	return json.Unmarshal(data, (*object)(u))
}

type responseFormat struct {
	Type       string `json:"type"`
	JSONSchema struct {
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"`
}

// schema returns what the answer must match, or nil for free text.
func (f *responseFormat) schema() (json.RawMessage, error) {
	switch {
	case f == nil || f.Type == "text":
		return nil, nil
	case f.Type == "json_object":
		return json.RawMessage(`{"type":"object"}`), nil
	case f.Type != "json_schema":
		return nil, badRequest("response_format.type must be text, json_object or json_schema, got '%s'", f.Type)
	case !isObject(f.JSONSchema.Schema):
		return nil, badRequest("response_format.json_schema.schema must be a JSON object")
	}
	return f.JSONSchema.Schema, nil
}

func isObject(value json.RawMessage) bool {
	return bytes.HasPrefix(bytes.TrimSpace(value), []byte("{"))
}

func readRequest(w http.ResponseWriter, r *http.Request) (*chatRequest, error) {
	// A web page can post other types to any address without asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, invalidBody("model_attributes_type", "", "Content-Type must be application/json")
	}
	tooLarge := failure(http.StatusRequestEntityTooLarge, "request_too_large", "the request is larger than %d MiB", maxBodyBytes>>20)
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, badRequest("read the request: %v", err)
	}
	var request chatRequest
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &request); err != nil {
		return nil, decodingFailure(err)
	}
	return &request, request.check()
}

func decodingFailure(err error) error {
	mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return invalidBody("json_invalid", "", "invalid JSON: "+err.Error())
	case strings.HasPrefix(mistyped.Field, "stream_options."):
		return badRequest("%s must be a boolean", mistyped.Field)
	case strings.HasPrefix(mistyped.Field, "response_format"):
		return badRequest("%s cannot be a JSON %s", mistyped.Field, mistyped.Value)
	}
	return invalidBody("type_error", mistyped.Field, "cannot be a JSON "+mistyped.Value)
}

func (r *chatRequest) check() error {
	if r.Messages == nil {
		return invalidBody("missing", "messages", "Field required")
	}
	if r.StreamOptions.IncludeEvents && !r.Stream {
		return badRequest("stream_options.include_aicodebox_events requires stream=true")
	}
	for i, message := range r.Messages {
		if err := message.check(); err != nil {
			return badRequest("messages[%d]: %v", i, err)
		}
	}
	return nil
}

func (m message) check() error {
	switch m.Role {
	case "system", "developer", "user", "assistant", "tool", "function":
	default:
		return fmt.Errorf("unknown role '%s'", m.Role)
	}
	for _, part := range m.Content {
		if part.Type != textPart && part.Type != refusalPart && part.Type != imagePart {
			return fmt.Errorf("content of type '%s' is not supported; send text or image_url", part.Type)
		}
	}
	return nil
}
