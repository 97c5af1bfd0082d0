package gateway

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/logins"
)

const messages = "POST /claude/v1/messages"

func TestTheHostAddsTheCredentialAndDropsTheRest(t *testing.T) {
	f := start(t, echoBody)
	for _, c := range []struct {
		agent              logins.Agent
		secret, route, uri string
		header             http.Header
	}{
		{logins.Claude, claudeKey, messages + "?beta=true&_method=DELETE", "/anthropic/v1/messages?beta=true",
			http.Header{"X-Api-Key": {claudeKey}, "Anthropic-Beta": {"one"}}},
		{logins.Claude, claudeToken, "POST http://other.test/claude/v1/messages/count_tokens", "/anthropic/v1/messages/count_tokens",
			http.Header{"Authorization": {"Bearer " + claudeToken}, "Anthropic-Beta": {"one,oauth-2025-04-20"}}},
		{logins.Codex, codexKey, "POST /codex/responses", "/v1/responses",
			http.Header{"Authorization": {"Bearer " + codexKey}, "X-Codex-Turn-State": {"two"}, "Session-Id": {"three"}}},
	} {
		f.logIn(c.agent, c.secret)
		got := f.send(c.route, "prompt", "User-Agent: agent", "Anthropic-Beta: one", "X-Codex-Turn-State: two", "Session-Id: three",
			"X-Api-Key: the-guests-own", "Authorization: Bearer the-guests-own", "Cookie: a=b", "OpenAI-Project: other",
			"X-HTTP-Method-Override: DELETE", "X-Original-URL: /v1/files", "Accept-Encoding: br", "Connection: upgrade", "Upgrade: websocket")
		if text := got.text(); text != "prompt" {
			t.Fatalf("%s: %d %s", c.route, got.code, text)
		}
		seen := f.requests()[0]
		c.header["User-Agent"], c.header["Content-Length"], c.header["Accept-Encoding"] = []string{"agent"}, []string{"6"}, []string{"gzip"}
		if diff := cmp.Diff(c.header, seen.Header); diff != "" || "http://"+seen.Host+seen.RequestURI != f.model.URL+c.uri {
			t.Errorf("%s went to %s%s\n%s", c.route, seen.Host, seen.RequestURI, diff)
		}
	}
}

func TestOnlyInferenceRoutesAreServed(t *testing.T) {
	f := start(t, echoBody)
	for _, route := range []string{
		"POST /claude/v1/files", "POST /claude/v1/messages/batches", "GET /claude/v1/messages", "POST /claude/v1/messages/",
		"POST /claude/v1/messages/../files", "POST /claude/v1/files/../messages", "POST /claude/v1%2fmessages", "POST /claude/v1/messages%3f",
		"POST /claude//other.test/v1/messages", "POST /claude/responses", "GET /codex/responses/resp_1", "DELETE /codex/models",
		"POST /v1/messages", "GET /other/login", "GET /", "OPTIONS *", "CONNECT other.test:443",
	} {
		if got := f.send(route, ""); got.code != http.StatusForbidden || !strings.Contains(got.text(), "only inference") {
			t.Errorf("%s: %d", route, got.code)
		}
	}
	if seen := f.requests(); len(seen) != 0 {
		t.Errorf("the model server saw %s", seen[0].URL)
	}
}

func TestALogoutOrADamagedStoreStopsTheNextRequest(t *testing.T) {
	f := start(t, echoBody)
	f.logOut(logins.Claude)
	got := f.send(messages, "")
	if got.code != http.StatusUnauthorized || got.header.Get("X-Should-Retry") != "false" || !strings.Contains(got.text(), "agentbox login claude") {
		t.Errorf("after a logout: %+v", got)
	}
	assert.NoError(t, os.WriteFile(filepath.Join(f.store.Dir, "logins.json"), []byte("{"), 0o600))
	if got := f.send("POST /codex/responses", ""); got.code != http.StatusInternalServerError || strings.Contains(got.text(), f.store.Dir) {
		t.Errorf("with a damaged store: %+v", got)
	}
	if _, err := Prepare(t.Context(), f.address, logins.Codex); !strings.Contains(fmt.Sprint(err), "cannot read its logins") {
		t.Errorf("Prepare: %v", err)
	}
	if len(f.requests()) != 0 {
		t.Error("the model server was asked")
	}
}

func TestEventsStreamBeforeTheRequestHasEnded(t *testing.T) {
	f := start(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	})
	got := f.send(messages, "", "Transfer-Encoding: chunked")
	events := bufio.NewReader(got.body)
	for _, event := range []string{"data: one\n", "data: two\n"} {
		fmt.Fprintf(got.conn, "%x\r\n%s\r\n", len(event), event)
		if line, err := events.ReadString('\n'); line != event {
			t.Fatalf("%q, %v", line, err)
		}
	}
}

func TestAReplyThatRepeatsTheCredentialDoesNotShowIt(t *testing.T) {
	for name, c := range map[string]struct {
		model http.HandlerFunc
		code  int
		text  string
	}{
		"in an error": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Echo", claudeKey)
			w.Header().Set("Set-Cookie", "session=SECRET")
			http.Error(w, "bad key "+claudeKey, http.StatusUnauthorized)
		}, http.StatusUnauthorized, "bad key [credential]\n"},
		"compressed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			compressor := gzip.NewWriter(w)
			_, _ = io.WriteString(compressor, claudeKey)
			_ = compressor.Close()
		}, http.StatusOK, "[credential]"},
		"in another encoding": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "br")
		}, http.StatusBadGateway, "cannot check"},
		"not HTTP": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", claudeKey)
			_ = conn.Close()
		}, http.StatusBadGateway, "[credential]"},
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "key "+claudeKey[:len(claudeKey)-1])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}, http.StatusOK, "key  [cut short]"},
	} {
		got := start(t, c.model).send(messages, "")
		if text := got.text(); got.code != c.code || !strings.Contains(text, c.text) || strings.Contains(fmt.Sprint(got.header, text), "SECRET") {
			t.Errorf("%s: %d %v %q", name, got.code, got.header, text)
		}
	}
}

func TestHidingDoesNotDependOnHowAReplyIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	word := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "xy"[random.IntN(2)]
		}
		return string(letters)
	}
	for range 5000 {
		secret := word(2 + random.IntN(4))
		var whole string
		var parts []io.Reader
		for range random.IntN(10) {
			part := word(random.IntN(6))
			whole, parts = whole+part, append(parts, strings.NewReader(part))
		}
		if got, err := io.ReadAll(hiding(io.MultiReader(parts...), secret)); err != nil || string(got) != strings.ReplaceAll(whole, secret, redacted) {
			t.Fatalf("hiding %s in %s gives %s, %v", secret, whole, got, err)
		}
	}
}

func TestTheCredentialFollowsNoRedirect(t *testing.T) {
	f := start(t, http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
	if got := f.send(messages, ""); got.code != http.StatusTemporaryRedirect || len(f.requests()) != 1 {
		t.Errorf("%+v", got)
	}
}

func TestTheCredentialGoesToNoUntrustedServer(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.HandlerFunc(echoBody))
	defer untrusted.Close()
	got := start(t, echoBody, func(o *Options) { o.AnthropicBaseURL = untrusted.URL }).send(messages, "prompt")
	if text := got.text(); got.code != http.StatusBadGateway || !strings.Contains(text, "certificate") {
		t.Errorf("%d %s", got.code, text)
	}
	if _, err := New(Options{AnthropicBaseURL: untrusted.URL}); err == nil {
		t.Error("a missing base URL was taken")
	}
}

func TestTheHostsProxyIsUsed(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	defer proxy.Close()
	f := start(t, echoBody, func(o *Options) { o.OpenAIBaseURL, o.Upstream.HTTPProxy = "http://models.test/v1", proxy.URL })
	if text := f.send("GET /codex/models", "").text(); text != "http://models.test/v1/models" {
		t.Error(text)
	}
}

func TestTheSizeOfARequestIsLimited(t *testing.T) {
	f := start(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	if got := f.send(messages, "", fmt.Sprint("Content-Length: ", maxRequestBody+1)); got.code != http.StatusRequestEntityTooLarge {
		t.Errorf("an announced size: %d", got.code)
	}
	unannounced := io.MultiReader(strings.NewReader(strings.Repeat("a", maxRequestBody+1)))
	response, err := http.Post("http://"+f.address+"/claude/v1/messages", "", unannounced)
	assert.NoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("an unannounced size: %s", response.Status)
	}
}

func TestRequestsAreLimitedAndEndWithTheirGuest(t *testing.T) {
	f := start(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	var last reply
	for range maxRequests {
		last = f.send(messages, "")
	}
	if got := f.send(messages, ""); last.code != http.StatusOK || got.code != http.StatusTooManyRequests {
		t.Errorf("%d, then %d", last.code, got.code)
	}
	assert.NoError(t, last.conn.Close())
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	select {
	case <-f.requests()[maxRequests-1].Context().Done():
	case <-ctx.Done():
		t.Error("the model server still works for a guest that has left")
	}
}

func TestPrepareGivesAPlaceholderOfTheStoredKind(t *testing.T) {
	f := start(t, echoBody)
	inherited := []string{"HOME=/home/agent", "ANTHROPIC_API_KEY=own", "ANTHROPIC_BASE_URL=own"}
	expect := func(agent logins.Agent, loggedIn bool, want ...string) Launch {
		t.Helper()
		launch, err := Prepare(t.Context(), f.address, agent)
		assert.NoError(t, err)
		if diff := cmp.Diff(want, launch.Environ(inherited)); diff != "" || launch.LoggedIn() != loggedIn {
			t.Errorf("%s: %+v\n%s", agent, launch, diff)
		}
		return launch
	}
	const quiet = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"
	base := "ANTHROPIC_BASE_URL=http://" + f.address + "/claude"
	expect(logins.Claude, true, "HOME=/home/agent", base, "ANTHROPIC_API_KEY="+Placeholder, quiet)
	f.logIn(logins.Claude, claudeToken)
	expect(logins.Claude, true, "HOME=/home/agent", base, "CLAUDE_CODE_OAUTH_TOKEN="+Placeholder, quiet)
	f.logOut(logins.Claude)
	expect(logins.Claude, false, inherited...)
	codex := expect(logins.Codex, true, append(inherited, "AGENTBOX_GATEWAY_KEY="+Placeholder)...)
	if !strings.Contains(strings.Join(codex.Args, " "), `base_url="http://`+f.address+`/codex"`) {
		t.Errorf("%q", codex.Args)
	}
	if text := f.send("GET /codex/login", "").text(); text != `{"kind":"api_key"}`+"\n" || len(f.requests()) != 0 {
		t.Errorf("the guest is told %s", text)
	}
}
