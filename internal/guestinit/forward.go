package guestinit

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"agentbox/internal/link"
)

// hostAliasAddress is where link.HostAlias points.
const hostAliasAddress = "127.0.0.2"

// forwarder turns connections to the guest's loopback into streams to the host.
type forwarder struct {
	session *link.Session
	// slots makes a busy program wait where the host would refuse it.
	slots chan struct{}

	mu        sync.Mutex
	hostPorts map[uint16]net.Listener
}

func newForwarder(session *link.Session) *forwarder {
	const closing = 16 // streams that the host may not have seen the end of yet
	return &forwarder{
		session:   session,
		slots:     make(chan struct{}, link.MaxGuestStreams-closing),
		hostPorts: map[uint16]net.Listener{},
	}
}

func (f *forwarder) start(ctx context.Context) error {
	for address, kind := range map[string]link.Kind{link.ProxyAddress: link.Proxy, link.GatewayAddress: link.Gateway, link.GitAddress: link.Git} {
		if _, err := f.listen(ctx, address, link.Request{Kind: kind}); err != nil {
			return err
		}
	}
	return nil
}

func (f *forwarder) setHostPorts(ctx context.Context, ports []uint16) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var failures error
	for port, listener := range f.hostPorts {
		if !slices.Contains(ports, port) {
			failures = errors.Join(failures, listener.Close())
			delete(f.hostPorts, port)
		}
	}
	for _, port := range ports {
		if f.hostPorts[port] != nil {
			continue
		}
		address := net.JoinHostPort(hostAliasAddress, strconv.Itoa(int(port)))
		listener, err := f.listen(ctx, address, link.Request{Kind: link.HostPort, Port: port})
		if failures = errors.Join(failures, err); err == nil {
			f.hostPorts[port] = listener
		}
	}
	return failures
}

func (f *forwarder) listen(ctx context.Context, address string, request link.Request) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", address)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.(*net.TCPListener).AcceptTCP()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				time.Sleep(50 * time.Millisecond)
				continue
			}
			f.slots <- struct{}{}
			go func() {
				defer func() { <-f.slots }()
				defer conn.Close()
				if stream, err := f.session.Request(ctx, request); err == nil {
					link.Splice(conn, stream)
				}
			}()
		}
	}()
	return listener, nil
}

// connectToPort joins the host to a server in the guest, on either loopback address.
func connectToPort(ctx context.Context, stream *link.Conn, port uint16) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
		if err == nil {
			link.Splice(conn.(*net.TCPConn), stream)
			return
		}
	}
}
