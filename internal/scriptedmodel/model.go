// Package scriptedmodel stands in for a model provider in tests. It has the real
// Claude Code or Codex run one shell command and then give one answer.
package scriptedmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const maxRequestBytes = 32 << 20

// Script is what the model does with each prompt.
type Script struct {
	// Command is run in the agent's shell, unless it is empty.
	Command string
	// Tool, for Claude Code, chooses the next call from the last one's output,
	// until it returns no name. The input is a JSON object.
	Tool func(output string) (name, input string)
	// Answer ends the turn.
	Answer string
}

// Request is a request for a completion.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
	// Output is the result of Script.Command as the agent reports it, in the request that follows the call.
	Output string
}

// Mentions reports whether any string in the request's JSON contains text.
func (r Request) Mentions(text string) bool {
	return slices.ContainsFunc(jsonStrings(r.Body), func(s string) bool { return strings.Contains(s, text) })
}

func jsonStrings(document []byte) []string {
	var found []string
	tokens := json.NewDecoder(strings.NewReader(string(document)))
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if text, ok := token.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

// Model is an http.Handler for Anthropic's Messages API and OpenAI's Responses
// API, under any path prefix.
type Model struct {
	mu       sync.Mutex
	script   Script
	requests []Request
}

// New returns a model that follows a script.
func New(script Script) *Model { return &Model{script: script} }

// SetScript changes what the model does from the next request on.
func (m *Model) SetScript(script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = script
}

// Requests returns the requests so far, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Saw reports whether any request so far mentions text.
func (m *Model) Saw(text string) bool {
	return slices.ContainsFunc(m.Requests(), func(r Request) bool { return r.Mentions(text) })
}

// conversation is a request in one provider's format.
type conversation interface {
	// commandOutput reports whether the request ends with a command's result.
	commandOutput() (output string, ran bool)
	// reply calls the script's command if it has one, and otherwise answers.
	reply(w http.ResponseWriter, id string, script Script)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request conversation
	switch {
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/v1/messages"):
		request = &messagesRequest{}
	case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/v1/responses"):
		request = &responsesRequest{}
	case r.Header.Get("Upgrade") != "":
		// This status has Codex give up its WebSocket at once.
		http.Error(w, "no WebSocket here", http.StatusUpgradeRequired)
		return
	default:
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	if err != nil {
		w.Header().Set("X-Should-Retry", "false")
		http.Error(w, "the scripted model cannot read the request: "+err.Error(), http.StatusBadRequest)
		return
	}
	output, ran := request.commandOutput()

	m.mu.Lock()
	m.requests = append(m.requests, Request{Path: r.URL.Path, Header: r.Header.Clone(), Body: body, Output: output})
	script, id := m.script, fmt.Sprintf("scripted_%d", len(m.requests))
	m.mu.Unlock()

	if ran {
		script.Command = ""
	}
	request.reply(w, id, script)
}

// fields is a JSON object to send.
type fields map[string]any

func (f fields) String() string {
	text, err := json.Marshal(f)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func stream(w http.ResponseWriter, events ...fields) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], event)
	}
}

// content is what both APIs send as either a string or a list of blocks.
type content []block

type block struct {
	Type    string  `json:"type"`
	Text    string  `json:"text"`
	Content content `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) String() string {
	var text strings.Builder
	for _, part := range c {
		text.WriteString(part.Text)
	}
	return text.String()
}
