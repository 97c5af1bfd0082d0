//go:build e2e

package clients

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"agentbox/internal/scriptedmodel"
)

const pictureURL = "http://pictures.example/square.png"

// model is the provider, and also the proxy that keeps the server and its
// agents from reaching anything else.
type model struct {
	t        *testing.T
	url      string
	scripted *scriptedmodel.Model

	mu sync.Mutex
	// turns answer the next requests in order. The last one repeats.
	turns []http.HandlerFunc
	calls int
}

func newModel(t *testing.T) *model {
	m := &model{t: t, scripted: scriptedmodel.New(scriptedmodel.Script{})}
	m.says("Hello there.")
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.String() == pictureURL:
		_, _ = w.Write(picture())
	case r.URL.Host != "":
		http.Error(w, "not on the allowlist", http.StatusForbidden)
	case r.Method == http.MethodPost && (r.URL.Path == "/v1/messages" || r.URL.Path == "/v1/responses"):
		m.mu.Lock()
		turn := m.turns[min(m.calls, len(m.turns)-1)]
		m.calls++
		m.mu.Unlock()
		turn(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (m *model) plays(turns ...http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turns, m.calls = turns, 0
}

func (m *model) callCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls
}

func (m *model) following(script scriptedmodel.Script) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		m.scripted.SetScript(script)
		m.scripted.ServeHTTP(w, r)
	}
}

func (m *model) says(answers ...string) {
	var turns []http.HandlerFunc
	for _, answer := range answers {
		turns = append(turns, m.following(scriptedmodel.Script{Answer: answer}))
	}
	m.plays(turns...)
}

// runs has the agent run a command and then say "Done."
func (m *model) runs(command string) {
	m.plays(m.following(scriptedmodel.Script{Command: command, Answer: "Done."}))
}

func (m *model) fails() {
	m.plays(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"type":"error","error":{"type":"api_error","message":"the provider is down"}}`, http.StatusInternalServerError)
	})
}

// pauses streams an answer for Claude Code in two halves, with a wait for resume between them.
func (m *model) pauses(first, second string, resume <-chan struct{}) {
	m.plays(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		m.following(scriptedmodel.Script{Answer: first})(whole, r)
		head, tail, _ := strings.Cut(whole.Body.String(), "event: content_block_stop")
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, head)
		w.(http.Flusher).Flush()
		select {
		case <-resume:
		case <-r.Context().Done():
		}
		fmt.Fprintf(w, "event: content_block_delta\ndata: "+
			`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%q}}`+"\n\nevent: content_block_stop%s", second, tail)
	})
}

func (m *model) last() scriptedmodel.Request {
	m.t.Helper()
	requests := m.scripted.Requests()
	if len(requests) == 0 {
		m.t.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

// saw checks the last request.
func (m *model) saw(texts ...string) {
	m.t.Helper()
	for _, text := range texts {
		if !m.last().Mentions(text) {
			m.t.Errorf("the model was not told %q", text)
		}
	}
}

func picture() []byte {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 16, 16))); err != nil {
		panic(err)
	}
	return file.Bytes()
}
