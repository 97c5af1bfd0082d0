package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/agent"
)

const maxBodyBytes = 32 << 20

// problem is one fault in a request, as FastAPI reports it.
type problem struct {
	Type  string          `json:"type"`
	Loc   []string        `json:"loc"`
	Msg   string          `json:"msg"`
	Input json.RawMessage `json:"input"`
}

type problems []problem

func (p problems) Error() string { return p[0].Msg }

// runRequest is the body of POST /run.
type runRequest struct {
	servermodes.Request
	async, fireAndForget bool
}

func readRunRequest(w http.ResponseWriter, r *http.Request) (runRequest, error) {
	b, err := readBody(w, r)
	if err != nil {
		return runRequest{}, err
	}
	request := b.runRequest()
	if len(b.problems) > 0 {
		return request, b.problems
	}
	return request, nil
}

func (b *body) runRequest() runRequest {
	request := runRequest{async: b.flag("async"), fireAndForget: b.flag("fireAndForget"), Request: servermodes.Request{
		Prompt: b.prompt(), Agent: b.text("agent"), Caller: "rest",
		Workspace: b.text("workspace"), Branch: b.text("branch"), Base: b.text("base"),
		Model: b.text("model"), Effort: b.text("thinking"),
		SystemPrompt: b.text("systemPrompt"), AppendSystemPrompt: b.text("appendSystemPrompt"),
		Tools: b.list("toolsAllowlist"), ExtraArgs: b.list("extraArgs"),
		Resume: b.text("resume"), Continue: !b.flag("noContinue"),
		Schema: b.object("jsonSchema"), Timeout: b.seconds("timeoutSeconds"), KeepStdout: b.flag("includeRaw"),
	}}
	if b.flag("noTools") {
		request.Tools = []string{}
	}
	if _, err := agent.Effort(request.Effort); err != nil {
		b.reject("thinking", "value_error", err.Error())
	}
	verbose := b.choice("outputFormat", "text", "json", "json-verbose") == "json-verbose"
	mode := b.choice("eventMode", "auto", "none", "full")
	request.KeepEvents = mode == "full" || mode != "none" && (verbose || request.Schema != nil)
	return request
}

// body reads a JSON object's members as leniently as claudebox does, and
// gathers what is wrong with them.
type body struct {
	members  map[string]json.RawMessage
	problems problems
	// asked are the members that were looked for.
	asked []string
}

func readBody(w http.ResponseWriter, r *http.Request) (*body, error) {
	invalid := func(kind, message string) error { return problems{{Type: kind, Loc: []string{"body"}, Msg: message}} }
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "application/json" && !strings.HasSuffix(kind, "+json") {
		return nil, invalid("model_attributes_type", "Send the body with Content-Type: application/json")
	}
	tooLarge := refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB; upload the input as a file and name it", maxBodyBytes>>20)}
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, refusal{http.StatusBadRequest, "cannot read the body: " + err.Error()}
	}
	if !utf8.Valid(text) {
		return nil, invalid("json_invalid", "JSON decode error: the body is not UTF-8")
	}
	b := &body{}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &b.members)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return nil, invalid("model_attributes_type", "Input should be a JSON object")
	}
	if err != nil {
		return nil, invalid("json_invalid", "JSON decode error: "+err.Error())
	}
	return b, nil
}

// member returns the value under a camelCase name or its snake_case form. Null counts as absent.
func (b *body) member(name string) json.RawMessage {
	b.asked = append(b.asked, name)
	var snake strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	for _, key := range []string{name, snake.String()} {
		if value := b.members[key]; value != nil && string(value) != "null" {
			return value
		}
	}
	return nil
}

func (b *body) reject(name, kind, message string) {
	b.problems = append(b.problems, problem{Type: kind, Loc: []string{"body", name}, Msg: message, Input: b.member(name)})
}

func (b *body) prompt() string {
	switch string(b.member("prompt")) {
	case "":
		whole, _ := json.Marshal(b.members) // It has just been decoded.
		b.problems = append(b.problems, problem{Type: "missing", Loc: []string{"body", "prompt"}, Msg: "Field required", Input: whole})
	case `""`:
		b.reject("prompt", "string_too_short", "String should have at least 1 character")
	}
	return b.text("prompt")
}

func (b *body) text(name string) (text string) {
	if value := b.member(name); value != nil && json.Unmarshal(value, &text) != nil {
		b.reject(name, "string_type", "Input should be a valid string")
	}
	return text
}

func (b *body) choice(name string, choices ...string) string {
	text := b.text(name)
	if text != "" && !slices.Contains(choices, text) {
		b.reject(name, "literal_error", "Input should be one of: "+strings.Join(choices, ", "))
	}
	return text
}

func (b *body) list(name string) (list []string) {
	if value := b.member(name); value != nil && json.Unmarshal(value, &list) != nil {
		b.reject(name, "list_type", "Input should be a valid list of strings")
	}
	return list
}

func (b *body) object(name string) json.RawMessage {
	value := b.member(name)
	if value != nil && value[0] != '{' {
		b.reject(name, "dict_type", "Input should be a valid dictionary")
	}
	return value
}

func (b *body) flag(name string) bool {
	value := b.member(name)
	switch strings.ToLower(strings.Trim(string(value), `"`)) {
	case "true", "1", "yes", "on", "t", "y":
		return true
	case "false", "0", "no", "off", "f", "n":
	default:
		if value != nil {
			b.reject(name, "bool_parsing", "Input should be a valid boolean")
		}
	}
	return false
}

// seconds is zero if it is absent, and negative if the time is up at once.
func (b *body) seconds(name string) time.Duration {
	value := b.member(name)
	if value == nil {
		return 0
	}
	n, err := strconv.ParseFloat(strings.Trim(string(value), `" `), 64)
	if err != nil || n != math.Trunc(n) {
		b.reject(name, "int_parsing", "Input should be a valid integer")
		return 0
	}
	if n <= 0 {
		return -1
	}
	return time.Duration(min(n, math.MaxInt32)) * time.Second
}
