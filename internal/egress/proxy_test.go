package egress

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func TestReloadCutsOnlyWhatIsNoLongerAllowed(t *testing.T) {
	f := setup{rules: "+a.test +b.test +*.c.test +x.c.test", answers: []string{"10.1.2.3"}, server: listen(t, echo)}.start(t)
	removed, narrowed, covered := f.tunnel("a.test:22"), f.tunnel("b.test:22"), f.tunnel("x.c.test:22")
	f.deny("a.test")
	f.deny("x.c.test")
	assert.NoError(t, f.proxy.policy.Add(t.Context(), entries(t, "b.test")...))
	f.proxy.Reload()
	removed.rest()
	narrowed.rest()
	covered.expectEcho()
}

func TestAHostPortIsPlainTCPToAnAllowedPortOnly(t *testing.T) {
	f := setup{rules: "localhost:5432 localhost:81 api.test:82", server: listen(t, echo)}.start(t)
	if got := f.proxy.HostPorts(); !slices.Equal(got, []uint16{81, 5432}) {
		t.Errorf("the ports are %v", got)
	}
	open := func(port uint16) guest {
		return dialGuest(t, listen(t, func(conn net.Conn) { f.proxy.ServeHostPort(t.Context(), conn, port) }).Addr().String())
	}
	allowed := open(5432)
	allowed.expectEcho()
	open(82).rest()
	f.expectDenial(NotAllowed, "agentbox allow localhost:82")
	open(0).rest()
	f.network.expect(t, "", "127.0.0.1:5432")
	f.deny("localhost:5432")
	f.proxy.Reload()
	allowed.rest()
}

func TestConnectionsAreLimitedAndCloseEndsThemAll(t *testing.T) {
	f := setup{rules: "api.test", server: listen(t, echo)}.start(t)
	var open []guest
	for range maxConnections {
		open = append(open, f.tunnel("api.test:22"))
	}
	if got := f.guest().rest(); !strings.HasPrefix(got, "HTTP/1.1 503") {
		t.Errorf("one too many: %q", got)
	}
	assert.NoError(t, f.proxy.Close())
	for _, g := range open {
		g.rest()
	}
	if got := f.guest().rest(); !strings.HasPrefix(got, "HTTP/1.1 503") {
		t.Errorf("after Close: %q", got)
	}
}

func TestAHugeHeaderIsRefused(t *testing.T) {
	f := setup{rules: "api.test"}.start(t)
	if got := f.guest().ask("GET http://api.test/ HTTP/1.1\nHost: a\nX: " + strings.Repeat("a", 40<<10)); got.code != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("%+v", got)
	}
	f.network.expect(t, "", "")
}

func TestDamagedRequestsReachNothingAndHoldNothing(t *testing.T) {
	f := setup{rules: "only.allowed.test"}.start(t)
	requests := []string{
		"CONNECT denied.test:443 HTTP/1.1\r\nHost: only.allowed.test\r\n\r\n",
		"POST http://denied.test/ HTTP/1.1\r\nHost: only.allowed.test\r\nContent-Length: 4\r\n\r\nbody",
		"GET ftp://denied.test/ HTTP/1.1\r\nHost: a\r\n\r\n", "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
	}
	random := rand.New(rand.NewPCG(9, 10))
	// More than the limit, so that a connection that kept its place would show.
	for range 3 * maxConnections {
		request := []byte(requests[random.IntN(len(requests))])
		for range random.IntN(4) {
			request[random.IntN(len(request))] = byte(random.Uint32())
		}
		g := f.guest()
		g.send(string(request))
		_ = g.CloseWrite()
		if got := g.rest(); strings.HasPrefix(got, "HTTP/1.1 2") || strings.HasPrefix(got, "HTTP/1.1 503") || strings.Contains(got, "\x1b") {
			t.Fatalf("%q is answered with %q", request, got)
		}
		_ = g.Close()
	}
	f.network.expect(t, "", "")
}

func TestCloseDoesNotWaitForAGuestThatStoppedReading(t *testing.T) {
	f := setup{rules: "api.test", server: listen(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "unread") })}.start(t)
	guest, host := net.Pipe()
	go f.proxy.ServeConn(t.Context(), host)
	_, _ = io.WriteString(guest, "CONNECT api.test:22 HTTP/1.0\r\n\r\n")
	_, err := guest.Read(make([]byte, 1))
	assert.NoError(t, err)
	assert.NoError(t, f.proxy.Close())
}
