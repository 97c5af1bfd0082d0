package egress

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"agentbox/allowlist"
)

const (
	maxRequestHeader  = 32 << 10
	maxResponseHeader = 64 << 10
	idleTimeout       = 2 * time.Minute
)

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

// serveHTTP runs net/http's server on conn alone, until it is done with conn.
func (s *session) serveHTTP(ctx context.Context, conn net.Conn, handle handler) {
	listener := &singleListener{conn: conn, done: make(chan struct{})}
	var hijacked bool // Hijack reports the state from the handler's goroutine.
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			defer func() {
				if hijacked {
					_ = listener.Close()
				}
			}()
			if err := handle(ctx, w, request); err != nil {
				s.proxy.refuse(w, err)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateHijacked:
				hijacked = true
			case http.StateClosed:
				_ = listener.Close()
			default:
			}
		},
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout:            s.proxy.headerTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxRequestHeader,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	_ = server.Serve(listener)
	s.dropTransport()
}

// singleListener yields one connection, then blocks until it is closed.
type singleListener struct {
	conn     net.Conn
	accepted bool
	done     chan struct{}
	closing  sync.Once
}

func (l *singleListener) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *singleListener) Close() error {
	l.closing.Do(func() { close(l.done) })
	return nil
}

func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
