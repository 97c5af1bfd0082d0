package containernet

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"agentbox/internal/link"
)

// Relay passes the connections that the firewall diverts from stand-in
// addresses on to an HTTP proxy.
type Relay struct {
	Names *Names
	Proxy string
}

// Serve relays connections until the listener is closed.
func (r Relay) Serve(ctx context.Context, listener *net.TCPListener) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer client.Close()
			// The client sees a failure as a closed connection, and the host logs refusals.
			if destination, err := intendedDestination(client); err == nil {
				_ = r.pass(ctx, client, destination)
			}
		}()
	}
}

func (r Relay) pass(ctx context.Context, client *net.TCPConn, destination netip.AddrPort) error {
	name, ok := r.Names.nameOf(destination.Addr())
	if !ok {
		return fmt.Errorf("%s stands for no name", destination.Addr())
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Proxy)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "CONNECT %s:%d HTTP/1.1\r\nHost: %[1]s:%[2]d\r\n\r\n", name, destination.Port()); err != nil {
		return err
	}
	proxy := tunnel{conn.(*net.TCPConn), bufio.NewReader(conn)}
	response, err := http.ReadResponse(proxy.reader, &http.Request{Method: http.MethodConnect})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		link.Splice(client, proxy)
		return nil
	}
	if destination.Port() == 80 {
		return explain(client, response)
	}
	return errors.New(response.Status)
}

// explain gives a web client the proxy's answer, which names the command that allows the host.
func explain(client net.Conn, refusal *http.Response) error {
	if _, err := http.ReadRequest(bufio.NewReader(client)); err != nil {
		return err
	}
	refusal.Close = true
	return refusal.Write(client)
}

// tunnel keeps what a server that speaks first sent along with the proxy's answer.
type tunnel struct {
	link.HalfCloser
	reader *bufio.Reader
}

func (t tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }

// intendedDestination is where a connection was going before the firewall diverted it.
func intendedDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// The answer is a sockaddr_in, which fits this call's buffer.
	var answer *unix.IPv6Mreq
	var refused error
	err = raw.Control(func(fd uintptr) {
		answer, refused = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST)
	})
	if err := errors.Join(err, refused); err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(answer.Multiaddr[4:8])), binary.BigEndian.Uint16(answer.Multiaddr[2:4])), nil
}
