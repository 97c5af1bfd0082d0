// Package link is the one channel between a supervisor and its guest: yamux
// streams on a virtio-serial port, each opened with a line of JSON.
package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"agentbox/internal/safetext"

	"github.com/libp2p/go-yamux/v5"
)

// MaxGuestStreams is how many connections a guest may hold to the host at once.
const MaxGuestStreams = 256

// window is what one stream may buffer, so MaxGuestStreams of them bound the
// memory that a guest can make the host hold.
const window = 256 << 10

// Session carries streams in both directions.
type Session struct{ mux *yamux.Session }

// Host is the host's end of conn. It accepts at most incoming streams at once.
func Host(conn net.Conn, incoming uint32) (*Session, error) {
	mux, err := yamux.Client(conn, muxConfig(incoming), nil)
	return &Session{mux}, err
}

// Guest is the guest's end of conn.
func Guest(conn net.Conn) (*Session, error) {
	config := muxConfig(4096)
	// This memory is the guest's own, and keeps a download from waiting on each answer.
	config.InitialStreamWindowSize, config.MaxStreamWindowSize = 4*window, 4*window
	// The port gives a page at a time, so a buffer would only add a copy.
	config.ReadBufSize = 0
	mux, err := yamux.Server(conn, config, nil)
	return &Session{mux}, err
}

func muxConfig(incoming uint32) *yamux.Config {
	// A guest may be paused or starved for any length of time and come back,
	// so the link never times out; each request has a deadline of its own.
	const never = 365 * 24 * time.Hour
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = never
	config.MeasureRTTInterval = never
	config.MaxIncomingStreams = incoming
	config.MaxStreamWindowSize = window
	config.ReadBufSize = 64 << 10
	const frameHeader = 12
	config.MaxMessageSize = FrameBytes + frameHeader
	config.LogOutput = io.Discard
	return config
}

// Open starts a stream.
func (s *Session) Open(ctx context.Context) (*Conn, error) {
	opened, err := s.mux.OpenStream(ctx)
	if err != nil {
		return nil, fmt.Errorf("open a stream: %w", err)
	}
	return NewConn(stream{opened}), nil
}

// Accept waits for a stream from the other end, or for the session to end.
func (s *Session) Accept() (*Conn, error) {
	accepted, err := s.mux.AcceptStream()
	if err != nil {
		return nil, fmt.Errorf("accept a stream: %w", err)
	}
	return NewConn(stream{accepted}), nil
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.mux.CloseChan() }

// Err says why the session ended. Call it once Done is closed.
func (s *Session) Err() error {
	_, err := s.mux.OpenStream(context.Background())
	return err
}

// Close ends every stream and the connection beneath.
func (s *Session) Close() error { return s.mux.Close() }

// Request opens a stream and says what it is for.
func (s *Session) Request(ctx context.Context, request Request) (*Conn, error) {
	conn, err := s.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := Send(conn, request); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("send a %s request: %w", request.Kind, err)
	}
	return conn, nil
}

// Call makes a request that is answered with one Reply.
func (s *Session) Call(ctx context.Context, request Request) (Reply, error) {
	conn, err := s.Request(ctx, request)
	if err != nil {
		return Reply{}, err
	}
	// A peer that has stopped reading can block even the close.
	defer func() { go conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	reply, err := Receive[Reply](conn, MaxMessage)
	switch {
	case err != nil && ctx.Err() != nil:
		return Reply{}, context.Cause(ctx)
	case err != nil:
		return Reply{}, fmt.Errorf("read the answer to %s: %w", request.Kind, err)
	case reply.Error != "":
		return Reply{}, errors.New(safetext.Line(reply.Error))
	}
	return reply, nil
}

// stream closes as TCP does: the peer reads what was sent, and its writes
// fail. Yamux's own Close would leave a writing peer blocked for ever.
type stream struct{ *yamux.Stream }

func (s stream) Close() error {
	_ = s.CloseWrite()
	return s.Reset()
}
