package openai

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

const (
	chatPath = "/openai/v1/chat/completions"
	hello    = `"messages":[{"role":"user","content":"hello"}]`
)

type fixture struct {
	t       *testing.T
	agent   *standin.Agent
	engine  *servermodes.Engine
	handler *handler
	url     string
}

func newFixture(t *testing.T, replies ...standin.Reply) *fixture {
	return newFixtureWith(t, servermodes.Config{Root: t.TempDir()}, replies...)
}

func newFixtureWith(t *testing.T, config servermodes.Config, replies ...standin.Reply) *fixture {
	f := &fixture{t: t, agent: standin.New(t, replies...)}
	config.StateDir, config.Commands, config.Env = t.TempDir(), f.agent.Commands(), f.agent.Env()
	var err error
	f.engine, err = servermodes.New(config)
	assert.NoError(t, err)
	f.handler = New(f.engine, Config{Models: []string{"haiku", "opus"}}).(*handler)
	f.handler.fetcher = newFetcher(func(*http.Request) (*url.URL, error) { return nil, nil })
	server := httptest.NewServer(f.handler)
	f.url = server.URL
	t.Cleanup(func() {
		f.engine.Shutdown(t.Context())
		server.Close()
	})
	return f
}

// answer is a response whose body is closed with the test.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   *bufio.Reader
	hangUp func() error
}

// send takes headers as "Name: value".
func (f *fixture) send(method, path, body string, headers ...string) answer {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	assert.NoError(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	assert.NoError(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	return answer{f.t, response.StatusCode, response.Header, bufio.NewReader(response.Body), response.Body.Close}
}

// post sends a chat request with the given members.
func (f *fixture) post(members string, headers ...string) answer {
	f.t.Helper()
	return f.send(http.MethodPost, chatPath, "{"+members+"}", headers...)
}

func (a answer) text(status int) string {
	a.t.Helper()
	text, err := io.ReadAll(a.body)
	assert.NoError(a.t, err)
	if a.status != status {
		a.t.Fatalf("status %d, want %d: %s", a.status, status, text)
	}
	return string(text)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	assert.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (a answer) completion() completion {
	a.t.Helper()
	return decode[completion](a.t, a.text(http.StatusOK))
}

func (a answer) content() string {
	a.t.Helper()
	return *a.completion().Choices[0].Message.Content
}

func (a answer) refused(status int, message string) {
	a.t.Helper()
	body := decode[errorBody](a.t, a.text(status))
	assert.Contains(a.t, body.Error.Message, message)
	if detail, ok := body.Detail.(string); ok {
		assert.Equal(a.t, "detail", detail, body.Error.Message)
	}
}

// frame returns the next event without its blank line, or "" at the end.
func (a answer) frame() (frame string) {
	for {
		line, err := a.body.ReadString('\n')
		if err != nil || line == "\n" {
			return strings.TrimSuffix(frame, "\n")
		}
		frame += line
	}
}

// frames returns the remaining events, each chunk without the members that all share.
func (a answer) frames() (frames []string) {
	for frame := a.frame(); frame != ""; frame = a.frame() {
		if _, rest, ok := strings.Cut(frame, `"object":"chat.completion.chunk","choices":`); ok {
			frame = strings.TrimSuffix(rest, "}")
		}
		frames = append(frames, frame)
	}
	return frames
}

func (f *fixture) awaitIdle() {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(f.engine.Runs()) > 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("the run goes on")
		}
	}
}
