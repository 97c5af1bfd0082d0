package gateway

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"agentbox/internal/assert"
	"agentbox/internal/logins"
)

const (
	claudeKey   = "sk-ant-api03-made-up-SECRET"
	claudeToken = "sk-ant-oat01-made-up-SECRET"
	codexKey    = "sk-made-up-SECRET"
	// hangLimit turns a hang into a failure.
	hangLimit = 30 * time.Second
)

// fixture is a gateway between a loopback listener and a model server of the test's own.
type fixture struct {
	*testing.T
	store   logins.Store
	address string
	model   *httptest.Server

	mu   sync.Mutex
	seen []*http.Request
}

func start(t *testing.T, model http.HandlerFunc, adjust ...func(*Options)) *fixture {
	t.Helper()
	f := &fixture{T: t, store: logins.Store{Dir: t.TempDir()}}
	f.model = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.seen = append(f.seen, r.Clone(r.Context()))
		f.mu.Unlock()
		model(w, r)
	}))
	t.Cleanup(f.model.Close)
	options := Options{
		Find:             func(agent logins.Agent) (logins.Login, error) { return f.store.Find(agent, "/project") },
		AnthropicBaseURL: f.model.URL + "/anthropic/", OpenAIBaseURL: f.model.URL + "/v1", Upstream: &httpproxy.Config{},
	}
	for _, change := range adjust {
		change(&options)
	}
	gateway, err := New(options)
	assert.NoError(t, err)
	t.Cleanup(gateway.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go gateway.ServeConn(t.Context(), conn)
		}
	}()
	f.address = listener.Addr().String()
	f.logIn(logins.Claude, claudeKey)
	f.logIn(logins.Codex, codexKey)
	return f
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func (f *fixture) logIn(agent logins.Agent, secret string) {
	f.Helper()
	credential, err := logins.Read(agent, strings.NewReader(secret))
	assert.NoError(f.T, err)
	assert.NoError(f.T, f.store.Save(f.Context(), logins.Login{Agent: agent, Credential: credential}))
}

func (f *fixture) logOut(agent logins.Agent) {
	f.Helper()
	_, err := f.store.Remove(f.Context(), agent, logins.AllProjects)
	assert.NoError(f.T, err)
}

// requests returns what the model server has seen since the last call.
func (f *fixture) requests() []*http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := f.seen
	f.seen = nil
	return seen
}

type reply struct {
	code   int
	header http.Header
	body   io.Reader
	conn   net.Conn
}

// send writes a request exactly as it is given, and reads the head of the reply.
func (f *fixture) send(route, body string, headers ...string) reply {
	f.Helper()
	conn, err := net.Dial("tcp", f.address)
	assert.NoError(f.T, err)
	f.Cleanup(func() { _ = conn.Close() })
	assert.NoError(f.T, conn.SetDeadline(time.Now().Add(hangLimit)))
	if body != "" {
		headers = append(headers, "Content-Length: "+strconv.Itoa(len(body)))
	}
	lines := append([]string{route + " HTTP/1.1", "Host: other.test"}, headers...)
	_, err = io.WriteString(conn, strings.Join(lines, "\r\n")+"\r\n\r\n"+body)
	assert.NoError(f.T, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection is closed.
	assert.NoError(f.T, err)
	return reply{code: response.StatusCode, header: response.Header, body: response.Body, conn: conn}
}

func (r reply) text() string {
	body, err := io.ReadAll(r.body)
	if err != nil {
		return string(body) + " [cut short]"
	}
	return string(body)
}
