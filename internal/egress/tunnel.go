package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"

	"agentbox/allowlist"
)

const (
	httpPort  = 80
	httpsPort = 443
)

func (s *session) tunnel(ctx context.Context, w http.ResponseWriter, request *http.Request) error {
	if target, err := allowlist.ParseTarget(request.URL.Host); err == nil && target.Port() == httpPort {
		return s.tunnelHTTP(ctx, w, target)
	}
	s.dropTransport()
	r, err := s.open(ctx, "https", request.URL.Host)
	if err != nil {
		return err
	}
	server, err := s.proxy.dial(ctx, r)
	if err != nil {
		return err
	}
	defer server.Close()
	guest, err := establish(w)
	if err != nil {
		return err
	}
	splice(ctx, guest, &helloGate{proxy: s.proxy, guest: guest, target: r.target}, server)
	return nil
}

// tunnelHTTP serves a tunnel to port 80, as Node's fetch opens them, request by
// request. Raw bytes could name any other site that shares the server.
func (s *session) tunnelHTTP(ctx context.Context, w http.ResponseWriter, target allowlist.Target) error {
	if err := s.prepareTransport(ctx, "http", target.String()); err != nil {
		return err
	}
	guest, err := establish(w)
	if err != nil {
		return err
	}
	s.serveHTTP(ctx, guest, func(ctx context.Context, w http.ResponseWriter, request *http.Request) error {
		named, _ := allowlist.ParseTarget(withPort(request.Host, "80"))
		if named != target || request.Method == http.MethodConnect {
			return blocked(target, NameMismatch)
		}
		if err := s.prepareTransport(ctx, "http", target.String()); err != nil {
			return err
		}
		return s.forward(w, request, "http")
	})
	return nil
}

func establish(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return withBuffered(conn, buffered.Reader), err
}

// splice copies both ways, passing a half-close on, until both directions have
// ended, one has failed or ctx is done. It closes server.
func splice(ctx context.Context, guest net.Conn, fromGuest io.Reader, server net.Conn) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		_ = guest.Close()
	})
	pump := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil {
			abort()
		}
		closeWrite(to)
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pump(server, fromGuest)
	}()
	pump(guest, server)
	<-sent
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		_ = conn.Close()
	}
}

// readAheadConn is a connection of which some bytes had already been read.
type readAheadConn struct {
	net.Conn
	reader io.Reader
}

func withBuffered(conn net.Conn, reader *bufio.Reader) net.Conn {
	ahead, _ := reader.Peek(reader.Buffered())
	return &readAheadConn{Conn: conn, reader: io.MultiReader(bytes.NewReader(ahead), conn)}
}

func (c *readAheadConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

func (c *readAheadConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}
