package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"agentbox/allowlist"
	"agentbox/internal/assert"
)

const (
	publicAddr = "192.0.2.10"
	ownAddr    = "198.51.100.5"
	// hangLimit turns a hang into a failure.
	hangLimit = 30 * time.Second
)

// fakeNetwork records lookups and dials. Whatever address is asked for, it
// connects only to the test's own server.
type fakeNetwork struct {
	mu      sync.Mutex
	answers []string // one for each lookup, the last repeating; addresses separated by spaces
	server  string
	lookups []string
	dials   []string
}

func (n *fakeNetwork) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var addrs []netip.Addr
	for text := range strings.FieldsSeq(n.answers[min(len(n.lookups), len(n.answers)-1)]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if n.lookups = append(n.lookups, host); addrs == nil {
		return nil, errors.New("nameserver.test knows no such host")
	}
	return addrs, nil
}

func (n *fakeNetwork) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dials = append(n.dials, address); n.server == "" {
		return nil, errors.New("nothing listens there")
	}
	return new(net.Dialer).DialContext(ctx, network, n.server)
}

func (n *fakeNetwork) expect(t *testing.T, lookups, dials string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.lookups, strings.Fields(lookups)) || !slices.Equal(n.dials, strings.Fields(dials)) {
		t.Errorf("looked up %q and dialled %q; want %q and %q", n.lookups, n.dials, lookups, dials)
	}
}

type fixture struct {
	*testing.T
	proxy   *Proxy
	network *fakeNetwork
	address string
}

// setup describes the world around a proxy.
type setup struct {
	rules    string // separated by spaces; a leading + makes one private
	answers  []string
	server   net.Listener
	upstream httpproxy.Config
	adjust   func(*Proxy)
}

func (s setup) start(t *testing.T) fixture {
	t.Helper()
	network := &fakeNetwork{answers: s.answers}
	if s.answers == nil {
		network.answers = []string{publicAddr}
	}
	if s.server != nil {
		network.server = s.server.Addr().String()
	}
	proxy := New(Options{Dir: t.TempDir(), Sandbox: "demo-agent", Resolver: network, Dialer: network, Upstream: &s.upstream})
	proxy.ownAddrs = func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownAddr)}, nil }
	if s.adjust != nil {
		s.adjust(proxy)
	}
	assert.NoError(t, proxy.policy.Add(t.Context(), entries(t, s.rules)...))
	t.Cleanup(func() { assert.NoError(t, proxy.Close()) })
	listener := listen(t, func(conn net.Conn) { proxy.ServeConn(t.Context(), conn) })
	return fixture{T: t, proxy: proxy, network: network, address: listener.Addr().String()}
}

func entries(t *testing.T, rules string) []Entry {
	t.Helper()
	list := []Entry{}
	for text := range strings.FieldsSeq(rules) {
		text, private := strings.CutPrefix(text, "+")
		rule, err := allowlist.Parse(text)
		assert.NoError(t, err)
		list = append(list, Entry{Rule: rule, Private: private, Source: SourceUser})
	}
	return list
}

func listen(t *testing.T, serve func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func webServer(t *testing.T, handle http.HandlerFunc) net.Listener {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.Listener
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s [%s] %s", r.Method, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization")+r.Header.Get("Upgrade"), body)
}

// guest is a client's connection to the proxy.
type guest struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

func dialGuest(t *testing.T, address string) guest {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	assert.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	assert.NoError(t, conn.SetDeadline(time.Now().Add(hangLimit)))
	return guest{TCPConn: conn.(*net.TCPConn), t: t, reader: bufio.NewReader(conn)}
}

func (f fixture) guest() guest { return dialGuest(f.T, f.address) }

func (g guest) Read(buffer []byte) (int, error) { return g.reader.Read(buffer) }

func (g guest) send(text string) {
	g.t.Helper()
	_, err := io.WriteString(g, text)
	assert.NoError(g.t, err)
}

type answer struct {
	code         int
	status, body string
}

// ask sends a request line with its headers, and reads the answer.
func (g guest) ask(head string) answer {
	g.t.Helper()
	g.send(strings.ReplaceAll(head+"\n\n", "\n", "\r\n"))
	response, err := http.ReadResponse(g.reader, nil)
	assert.NoError(g.t, err)
	got := answer{code: response.StatusCode, status: response.Status}
	if got.code == http.StatusSwitchingProtocols || got.code == http.StatusOK && strings.HasPrefix(head, "CONNECT") {
		return got
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	assert.NoError(g.t, err)
	got.body = string(body)
	return got
}

func (g guest) connect(target string) answer {
	g.t.Helper()
	return g.ask("CONNECT " + target + " HTTP/1.1\nHost: ignored.test")
}

func (g guest) get(url string) answer {
	g.t.Helper()
	return g.ask("GET " + url + " HTTP/1.1\nHost: ignored.test")
}

func (f fixture) tunnel(target string) guest {
	f.Helper()
	g := f.guest()
	if got := g.connect(target); got.code != http.StatusOK {
		f.Fatalf("CONNECT %s: %+v", target, got)
	}
	return g
}

func (g guest) expectEcho() {
	g.t.Helper()
	g.send("ping\n")
	if line, err := g.reader.ReadString('\n'); line != "ping\n" {
		g.t.Fatalf("the echo is %q, %v", line, err)
	}
}

// rest reads until the proxy ends the connection.
func (g guest) rest() string {
	g.t.Helper()
	data, err := io.ReadAll(g.reader)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		g.t.Fatal("the connection stayed open")
	}
	return string(data)
}

func (f fixture) client() *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: f.address})}
	f.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: hangLimit}
}

func (f fixture) deny(rule string) {
	f.Helper()
	_, err := f.proxy.policy.Remove(f.Context(), entries(f.T, rule)[0].Rule)
	assert.NoError(f.T, err)
}

// expectDenial checks the log's only denial.
func (f fixture) expectDenial(reason Reason, command string) {
	f.Helper()
	log, err := ReadLog(f.proxy.policy.Dir, time.Time{})
	if err != nil || len(log.Denials) != 1 || log.Denials[0].Reason != reason || log.Denials[0].Command() != command {
		f.Errorf("the log has %+v, %v; want %s and %q", log, err, reason, command)
	}
}
