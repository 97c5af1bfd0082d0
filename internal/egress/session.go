package egress

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"agentbox/allowlist"
	"agentbox/internal/egress/httpconn"
)

const maxResponseHeader = 64 << 10

// session is one connection from the guest. It has one route at a time.
type session struct {
	proxy *Proxy
	cut   context.CancelFunc
	route atomic.Pointer[route]

	// transport keeps the connection to origin, the last plain request's server.
	transport *http.Transport
	origin    string
}

// open makes the route to hostPort the session's own, if the rules allow it.
func (s *session) open(ctx context.Context, scheme, hostPort string) (*route, error) {
	target, err := allowlist.ParseTarget(hostPort)
	if err != nil {
		return nil, blockedAsInvalid(hostPort)
	}
	s.route.Store(nil)
	r, err := s.proxy.plan(ctx, scheme, target)
	if err != nil {
		return nil, err
	}
	// Store, then check: a rule removed in between is seen here or by Reload.
	s.route.Store(r)
	if err := s.proxy.check(r); err != nil {
		return nil, err
	}
	s.proxy.log.allowed(target)
	return r, nil
}

// handler answers a request, or returns why it did not. Its context is the
// session's, which unlike the request's outlives a half-close.
type handler func(context.Context, http.ResponseWriter, *http.Request) error

// serveHTTP answers the requests on conn, until it is done with conn.
func (s *session) serveHTTP(ctx context.Context, conn net.Conn, handle handler) {
	httpconn.Serve(ctx, conn, s.proxy.headerTimeout, func(w http.ResponseWriter, request *http.Request) {
		if err := handle(ctx, w, request); err != nil {
			s.proxy.refuse(w, err)
		}
	})
	s.dropTransport()
}
