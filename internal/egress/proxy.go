// Package egress is the built-in backend's only way out: a proxy on the host
// that judges each connection of a hostile guest by the sandbox's allowlist.
package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"agentbox/allowlist"
	"agentbox/internal/egress/httpconn"
)

const (
	maxConnections = 256
	headerTimeout  = 30 * time.Second
)

// Resolver looks names up. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer opens connections. *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Options configure a Proxy.
type Options struct {
	Dir      string                  // holds the Policy and the log
	Sandbox  string                  // named in refusals
	Resolver Resolver                // the system's if nil
	Dialer   Dialer                  // the system's if nil
	Upstream *httpproxy.Config       // read from HTTP_PROXY, HTTPS_PROXY and NO_PROXY if nil
	Withheld func() []allowlist.Rule // as in Policy
}

// Proxy serves one sandbox. Its methods may be called concurrently.
type Proxy struct {
	sandbox       string
	policy        Policy
	log           *connectionLog
	resolver      Resolver
	dialer        Dialer
	upstream      func(*url.URL) (*url.URL, error)
	ownAddrs      func() ([]netip.Addr, error)
	headerTimeout time.Duration

	mu       sync.Mutex
	closed   bool
	sessions map[*session]struct{}
	serving  sync.WaitGroup
}

// New returns a proxy for the policy in options.Dir.
func New(options Options) *Proxy {
	return &Proxy{
		sandbox:       options.Sandbox,
		policy:        Policy{Dir: options.Dir, Withheld: options.Withheld},
		log:           newConnectionLog(options.Dir),
		resolver:      cmp.Or[Resolver](options.Resolver, net.DefaultResolver),
		dialer:        cmp.Or[Dialer](options.Dialer, &net.Dialer{}),
		upstream:      cmp.Or(options.Upstream, httpproxy.FromEnvironment()).ProxyFunc(),
		ownAddrs:      interfaceAddrs,
		headerTimeout: headerTimeout,
		sessions:      map[*session]struct{}{},
	}
}

// ServeConn speaks the HTTP proxy protocol on conn until either side or ctx
// ends it, and closes conn. Past the connection limit it answers 503 at once.
func (p *Proxy) ServeConn(ctx context.Context, conn net.Conn) {
	p.serve(ctx, conn, func(ctx context.Context, s *session) { s.serveHTTP(ctx, conn, s.proxyRequest) }, func() {
		text := fmt.Sprintf("The agentbox proxy serves at most %d connections at once", maxConnections)
		writeAnswer(conn, http.StatusServiceUnavailable, text, text+".\n")
	})
}

// ServeHostPort joins conn to localhost:port if a rule allows that, and closes
// conn when it is done or refused.
func (p *Proxy) ServeHostPort(ctx context.Context, conn net.Conn, port uint16) {
	p.serve(ctx, conn, func(ctx context.Context, s *session) {
		r, err := s.open(ctx, "https", fmt.Sprintf("localhost:%d", port))
		if err != nil {
			p.log.failed(err)
			return
		}
		if server, err := p.dial(ctx, r); err == nil {
			splice(ctx, conn, conn, server)
		}
	}, func() {})
}

func (p *Proxy) serve(ctx context.Context, conn net.Conn, admitted func(context.Context, *session), turnedAway func()) {
	defer conn.Close()
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	s := &session{proxy: p, cut: cut}
	if !p.admit(s) {
		turnedAway()
		return
	}
	defer p.release(s)
	context.AfterFunc(ctx, func() { httpconn.Cut(conn) })
	admitted(ctx, s)
}

func (p *Proxy) admit(s *session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.sessions) >= maxConnections {
		return false
	}
	p.sessions[s] = struct{}{}
	p.serving.Add(1)
	return true
}

func (p *Proxy) release(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s)
	p.serving.Done()
}

// Reload cuts the open connections that the rules no longer allow: all of them,
// if the rules cannot be read. New connections do not need it.
func (p *Proxy) Reload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries, _ := p.policy.Entries()
	for s := range p.sessions {
		if r := s.route.Load(); r != nil && r.judge(entries) != nil {
			s.cut()
		}
	}
}

// HostPorts lists the allowed localhost ports in ascending order.
func (p *Proxy) HostPorts() []uint16 {
	entries, _ := p.policy.Entries()
	var ports []uint16
	for _, entry := range entries {
		if target, single := entry.Rule.Target(); single && target.IsLocalhost() {
			ports = append(ports, target.Port())
		}
	}
	slices.Sort(ports)
	return ports
}

// Close cuts every connection, waits for them, and turns later ones away.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	for s := range p.sessions {
		s.cut()
	}
	p.mu.Unlock()
	p.serving.Wait()
	return p.log.file.Close()
}
