package egress

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"agentbox/internal/assert"
)

type helloRecorder struct {
	net.Conn
	sent bytes.Buffer
}

func (r *helloRecorder) Read([]byte) (int, error)       { return 0, io.EOF }
func (r *helloRecorder) Write(data []byte) (int, error) { return r.sent.Write(data) }

func clientHello(serverName string) string {
	var recorder helloRecorder
	_ = tls.Client(&recorder, &tls.Config{ServerName: serverName, InsecureSkipVerify: true}).Handshake()
	return recorder.sent.String()
}

// inRecords spreads a hello over TLS records of random sizes.
func inRecords(hello string) string {
	random := rand.New(rand.NewPCG(7, 8))
	var records string
	for rest := hello[5:]; rest != ""; {
		size := min(1+random.IntN(100), len(rest))
		records, rest = records+hello[:3]+string([]byte{0, byte(size)})+rest[:size], rest[size:]
	}
	return records
}

func TestATunnelPassesOnlyAHelloForItsOwnHost(t *testing.T) {
	const warning = "\x15\x03\x01\x00\x02\x01\x5a"
	for name, c := range map[string]struct {
		target, sent string
		reason       Reason
	}{
		"same name":            {"api.test:443", clientHello("API.test") + "more", ""},
		"in fragments":         {"api.test:443", inRecords(clientHello("api.test")), ""},
		"address without name": {publicAddr + ":443", clientHello(""), ""},
		"alias of the host":    {"localhost:8443", clientHello("host.agentbox.internal"), ""},
		"not TLS, other port":  {"api.test:22", "SSH-2.0-test\r\n", ""},
		"other name":           {"api.test:443", clientHello("other.test"), NameMismatch},
		"other port":           {"api.test:8443", clientHello("other.test"), NameMismatch},
		"other in fragments":   {"api.test:8443", inRecords(clientHello("other.test")), NameMismatch},
		"other after an alert": {"api.test:8443", warning + clientHello("other.test"), NameMismatch},
		"name for an address":  {publicAddr + ":443", clientHello("other.test"), NameMismatch},
		"no name":              {"api.test:443", clientHello(""), NameMismatch},
		"not TLS":              {"api.test:443", "GET / HTTP/1.1\r\n\r\n", NotTLS},
		"half a hello":         {"api.test:8443", clientHello("api.test")[:50], NotTLS},
	} {
		t.Run(name, func(t *testing.T) {
			received := make(chan []byte, 1)
			f := setup{rules: "api.test other.test localhost:8443 " + publicAddr, server: listen(t, func(conn net.Conn) {
				data, _ := io.ReadAll(conn)
				received <- data
			})}.start(t)
			g := f.tunnel(c.target)
			g.send(c.sent)
			_ = g.CloseWrite()
			wantReceived, wantReply := c.sent, ""
			if c.reason != "" {
				wantReceived, wantReply = "", accessDeniedAlert
			}
			if reply, got := g.rest(), <-received; string(got) != wantReceived || reply != wantReply {
				t.Errorf("the server got %d bytes, not %d, and the guest got %q", len(got), len(wantReceived), reply)
			}
			if c.reason != "" {
				f.expectDenial(c.reason, "")
			}
		})
	}
}

func TestTLSReachesTheServerUntouched(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(describeRequest))
	defer server.Close()
	client := setup{rules: "example.com", server: server.Listener}.start(t).client()
	client.Transport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	response, err := client.Post("https://example.com/a", "", strings.NewReader("body"))
	assert.NoError(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "POST example.com /a [] body" {
		t.Errorf("%s", body)
	}
}

func TestATunnelCarriesEarlyBytesAGreetingAndAHalfClose(t *testing.T) {
	f := setup{rules: "api.test", server: listen(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "hello\n")
		data, _ := io.ReadAll(conn)
		_, _ = conn.Write(bytes.ToUpper(data))
	})}.start(t)
	if line, err := f.tunnel("api.test:25").reader.ReadString('\n'); line != "hello\n" {
		t.Errorf("a server that speaks first: %q, %v", line, err)
	}
	g := f.guest()
	g.send("CONNECT api.test:25 HTTP/1.0\r\n\r\n" + strings.Repeat("early", 5000))
	assert.NoError(t, g.CloseWrite())
	if got := g.rest(); !strings.HasSuffix(got, "\r\n\r\nhello\n"+strings.Repeat("EARLY", 5000)) {
		t.Errorf("%d bytes: %.100q", len(got), got)
	}
}

func TestATunnelToPort80ServesOnlyItsOwnHost(t *testing.T) {
	f := setup{rules: "api.test other.test", server: webServer(t, describeRequest)}.start(t)
	g := f.tunnel("api.test:80")
	if got := g.ask("GET /a HTTP/1.1\nHost: API.test"); got.body != "GET api.test /a [] " {
		t.Errorf("%+v", got)
	}
	if got := g.ask("GET /a HTTP/1.1\nHost: other.test"); got.code != http.StatusForbidden {
		t.Errorf("%+v", got)
	}
	f.expectDenial(NameMismatch, "")
}

func TestAStalledRequestOrHelloIsDropped(t *testing.T) {
	f := setup{rules: "api.test", server: listen(t, echo), adjust: func(p *Proxy) { p.headerTimeout = time.Nanosecond }}.start(t)
	f.guest().rest()

	guest, host := net.Pipe()
	defer guest.Close()
	go func() { _, _ = guest.Write([]byte{22}) }()
	target, _ := entries(t, "api.test:8443")[0].Rule.Target()
	if _, err := (&helloGate{proxy: f.proxy, guest: host, target: target}).inspect(); err == nil {
		t.Error("a hello that never ends was passed")
	}
}
