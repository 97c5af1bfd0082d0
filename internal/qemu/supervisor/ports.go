package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/link"
)

// maxPortConnections bounds what a guest can make the host buffer through one published port.
const maxPortConnections = 128

// publisher listens on the host's loopback for a guest's ports. Its zero value is ready.
type publisher struct {
	mu      sync.Mutex
	open    map[driver.Port]func()
	failure error
}

func (s *supervisor) publish(ctx context.Context, g *guest) error {
	record, err := s.Folder.Read()
	if err == nil {
		s.ports.set(ctx, record.Ports, g.session)
	}
	return err
}

// set ends the ports that are no longer wanted, connections and all, and opens the rest.
func (p *publisher) set(ctx context.Context, wanted []driver.Port, session *link.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	open := make(map[driver.Port]func(), len(wanted))
	for port, end := range p.open {
		if slices.Contains(wanted, port) {
			open[port] = end
		} else {
			end()
		}
	}
	p.open, p.failure = open, nil
	for _, port := range wanted {
		if open[port] != nil {
			continue
		}
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port.Host)})
		if err != nil {
			p.failure = errors.Join(p.failure, fmt.Errorf("port %d is not published: %w", port.Host, err))
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		open[port] = func() {
			cancel()
			_ = listener.Close()
		}
		go forwardPort(ctx, listener, session, port.Guest)
	}
}

func (p *publisher) close() { p.set(context.Background(), nil, nil) }

func (p *publisher) warning() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		return ""
	}
	return p.failure.Error()
}

func forwardPort(ctx context.Context, listener *net.TCPListener, session *link.Session, port uint16) {
	slots := make(chan struct{}, maxPortConnections)
	for ctx.Err() == nil {
		conn, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			defer conn.Close()
			stream, err := session.Request(ctx, link.Request{Kind: link.GuestPort, Port: port})
			if err != nil {
				return
			}
			defer context.AfterFunc(ctx, func() { _, _ = conn.Close(), stream.Close() })()
			link.Splice(conn, stream)
		}()
	}
}
