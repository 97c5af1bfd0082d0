package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"agentbox/internal/assert"

	"golang.org/x/net/http/httpproxy"
)

func TestPlainRequestsGoOutUnderTheJudgedName(t *testing.T) {
	f := setup{rules: "api.test", server: webServer(t, describeRequest)}.start(t)
	g := f.guest()
	for _, path := range []string{"/@scope%2fname?a=1;b=%20", "//a/../b"} {
		got := g.ask("GET http://API.test." + path + " HTTP/1.1\nHost: other.test\nProxy-Authorization: Basic eDp5\nConnection: upgrade\nUpgrade: h2c")
		if got.body != "GET api.test "+path+" [] " {
			t.Errorf("%+v", got)
		}
	}
	if got := g.get("http://other.test/"); got.code != http.StatusForbidden {
		t.Errorf("another host on the same connection: %+v", got)
	}
	f.network.expect(t, "api.test", publicAddr+":80")
}

func TestARemovedRuleStopsTheNextRequestOnAConnection(t *testing.T) {
	f := setup{rules: "api.test", server: webServer(t, describeRequest)}.start(t)
	g := f.guest()
	before := g.get("http://api.test/")
	f.deny("api.test")
	if after := g.get("http://api.test/"); before.code != http.StatusOK || after.code != http.StatusForbidden {
		t.Errorf("%+v, then %+v", before, after)
	}
}

func TestARedirectIsJudgedAsANewRequest(t *testing.T) {
	f := setup{rules: "api.test", server: webServer(t, http.RedirectHandler("http://cdn.test/", http.StatusFound).ServeHTTP)}.start(t)
	response, err := f.client().Get("http://api.test/")
	assert.NoError(t, err)
	defer response.Body.Close()
	f.expectDenial(NotAllowed, "agentbox allow cdn.test:80")
	f.network.expect(t, "api.test", publicAddr+":80")
}

func TestAReplyStreamsWhileTheRequestIsStillBeingSent(t *testing.T) {
	f := setup{rules: "api.test", server: webServer(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	})}.start(t)
	g := f.guest()
	g.send("POST http://api.test/ HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")
	response, err := http.ReadResponse(g.reader, nil)
	assert.NoError(t, err)
	defer response.Body.Close()
	g.send("4\r\ntwo\n\r\n0\r\n\r\n")
	if body, err := io.ReadAll(response.Body); string(body) != "one\ntwo\n" || err != nil {
		t.Errorf("%q, %v", body, err)
	}
}

func TestAWebSocketPassesUntilItsRuleIsRemoved(t *testing.T) {
	f := setup{rules: "api.test", server: webServer(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
		echo(conn)
	})}.start(t)
	g := f.guest()
	g.ask("GET http://api.test/ HTTP/1.1\nHost: api.test\nConnection: upgrade\nUpgrade: websocket")
	g.expectEcho()
	f.deny("api.test")
	f.proxy.Reload()
	g.rest()
}

func TestABlockedUploadIsAnsweredBeforeItIsSent(t *testing.T) {
	got := setup{}.start(t).guest().ask("PUT http://api.test/ HTTP/1.1\nHost: api.test\nContent-Length: 1000000000")
	if got.code != http.StatusForbidden {
		t.Errorf("%+v", got)
	}
}

func TestAFailedUploadGetsItsAnswer(t *testing.T) {
	response, err := setup{rules: "api.test"}.start(t).client().Post("http://api.test/", "", strings.NewReader("body"))
	assert.NoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusBadGateway {
		t.Error(response.Status)
	}
}

// companyProxy describes a plain request, and echoes in a tunnel after doing so.
func companyProxy(t *testing.T) net.Listener {
	return webServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") == "":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			describeRequest(w, r)
		default:
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s\n", r.Host, r.Header.Get("Proxy-Authorization"))
			echo(conn)
		}
	})
}

func TestTheHostsProxyCarriesAllowedConnections(t *testing.T) {
	const proxyURL, basic = "http://me:p%40ss@proxy.test:3128", "Basic bWU6cEBzcw=="
	f := setup{
		rules: "api.test", answers: []string{""}, server: companyProxy(t),
		upstream: httpproxy.Config{HTTPProxy: proxyURL, HTTPSProxy: proxyURL},
	}.start(t)
	g := f.tunnel("api.test:22")
	if line, _ := g.reader.ReadString('\n'); line != "api.test:22 "+basic+"\n" {
		t.Errorf("the tunnel: %q", line)
	}
	g.expectEcho()
	if got := f.guest().get("http://api.test/a"); got.body != "GET api.test http://api.test/a ["+basic+"] " {
		t.Errorf("%+v", got)
	}
	f.guest().connect("other.test:22")
	f.network.expect(t, "api.test api.test", "proxy.test:3128 proxy.test:3128")
}

func TestTheHostsProxyDoesNotWeakenOrHideAnything(t *testing.T) {
	for _, c := range []struct{ proxy, target, answer, body, dials string }{
		{"proxy.test:3128", "api.test:22", "127.0.0.1", "loopback", ""},
		{"proxy.test:3128", "api.test:22", "10.1.2.3", "private network", ""},
		{"proxy.test:3128", "api.test:22", publicAddr, "407 Proxy Authentication Required", "proxy.test:3128"},
		{"socks5://me:hunter2@proxy.test", "api.test:22", publicAddr, "a socks5 proxy", ""},
		{"https://me:hunter2@proxy.test", "api.test:22", publicAddr, "TLS handshake", "proxy.test:443"},
		{"proxy.test:3128", "direct.test:22", publicAddr, "", publicAddr + ":22"},
		{"proxy.test:3128", "localhost:22", "", "", "127.0.0.1:22"},
	} {
		f := setup{
			rules: "api.test direct.test localhost:22", answers: []string{c.answer}, server: companyProxy(t),
			upstream: httpproxy.Config{HTTPSProxy: c.proxy, NoProxy: "direct.test"},
		}.start(t)
		got := f.guest().connect(c.target)
		if !strings.Contains(got.body, c.body) || strings.Contains(got.body, "hunter2") || strings.Join(f.network.dials, " ") != c.dials {
			t.Errorf("%+v: %+v after dialling %v", c, got, f.network.dials)
		}
	}
}
