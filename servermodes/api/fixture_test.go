package api

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

const token = "made-up-token"

type fixture struct {
	t       *testing.T
	agent   *standin.Agent
	repo    gittest.Repo
	state   string
	engine  *servermodes.Engine
	handler *Handler
	url     string
}

func start(t *testing.T, replies ...standin.Reply) *fixture {
	t.Parallel()
	f := &fixture{t: t, agent: standin.New(t, replies...), repo: gittest.New(t), state: t.TempDir()}
	f.serve(token)
	return f
}

// serve starts a new server on the same folders.
func (f *fixture) serve(token string) {
	engine, err := servermodes.New(servermodes.Config{Root: f.repo.Dir, StateDir: f.state, Commands: f.agent.Commands(), Env: f.agent.Env()})
	f.check(err)
	handler, err := New(engine, Config{Token: token, ResultDir: filepath.Join(f.state, "results")})
	f.check(err)
	server := httptest.NewServer(handler)
	f.t.Cleanup(func() {
		engine.Shutdown(f.t.Context())
		handler.Wait()
		server.Close()
	})
	f.engine, f.handler, f.url = engine, handler, server.URL
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// send takes headers as names and values in turn.
func (f *fixture) send(method, path string, body io.Reader, headers ...string) (int, string) {
	request, err := http.NewRequest(method, f.url+path, body)
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// want sends "METHOD PATH [BODY]", and checks the status and some parts of the answer.
func (f *fixture) want(status int, call string, parts ...string) string {
	f.t.Helper()
	words := append(strings.SplitN(call, " ", 3), "")
	got, text := f.send(words[0], words[1], strings.NewReader(words[2]))
	if got != status {
		f.t.Fatalf("%.200s: %d %s, want %d", call, got, text, status)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%.200s: %s lacks %s", call, text, part)
		}
	}
	return text
}

func decode(text string) (result runResult) {
	_ = json.Unmarshal([]byte(text), &result) // An empty result fails the caller's own check.
	return result
}

func (f *fixture) poll(id string) string {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, text := f.send("GET", "/run/result?runId="+id, nil); decode(text).Status != running || time.Now().After(deadline) {
			return text
		}
	}
}

func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.repo.Dir, name))
	return string(text)
}
