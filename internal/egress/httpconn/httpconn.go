// Package httpconn runs net/http's server on one connection from a guest.
package httpconn

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxRequestHeader = 32 << 10
	idleTimeout      = 2 * time.Minute
)

// Serve returns when conn has been closed, or when a handler that hijacked it
// has returned. Requests inherit ctx.
func Serve(ctx context.Context, conn net.Conn, headerTimeout time.Duration, handle http.HandlerFunc) {
	listener := &singleListener{conn: conn, done: make(chan struct{})}
	var hijacked bool // Hijack reports the state from the handler's goroutine.
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			defer func() {
				if hijacked {
					_ = listener.Close()
				}
			}()
			handle(w, request)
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
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxRequestHeader,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	_ = server.Serve(listener)
}

// Cut ends conn at once. Close alone may wait on a guest that has stopped reading.
func Cut(conn net.Conn) {
	_ = conn.SetDeadline(time.Unix(1, 0))
	_ = conn.Close()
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
