package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"agentbox/allowlist"
)

const (
	maxHello = 32 << 10
	// accessDeniedAlert is a fatal TLS alert, so that the client reports a refusal.
	accessDeniedAlert = "\x15\x03\x03\x00\x02\x02\x31"
)

// helloGate holds back what the guest sends into a tunnel until its start has
// been checked. The other direction is not held, so a server may speak first.
type helloGate struct {
	proxy  *Proxy
	guest  net.Conn
	target allowlist.Target
	passed io.Reader
}

func (g *helloGate) Read(buffer []byte) (int, error) {
	if g.passed == nil {
		passed, err := g.inspect()
		if err != nil {
			if g.proxy.log.failed(err) {
				_ = g.guest.SetWriteDeadline(time.Now().Add(answerTimeout))
				_, _ = io.WriteString(g.guest, accessDeniedAlert)
			}
			return 0, err
		}
		g.passed = passed
	}
	return g.passed.Read(buffer)
}

// inspect returns all of the guest's bytes, those that it has looked at included.
func (g *helloGate) inspect() (io.Reader, error) {
	reader := bufio.NewReader(g.guest)
	if _, err := reader.Peek(1); err != nil {
		return nil, err
	}
	_ = g.guest.SetReadDeadline(time.Now().Add(g.proxy.headerTimeout))
	defer func() { _ = g.guest.SetReadDeadline(time.Time{}) }()
	if g.target.Port() != httpsPort && !startsLikeTLS(reader) {
		return reader, nil
	}
	var hello bytes.Buffer
	name, ok := readServerName(io.TeeReader(io.LimitReader(reader, maxHello), &hello))
	if !ok {
		return nil, blocked(g.target, NotTLS)
	}
	if !namesTarget(name, g.target) {
		return nil, blocked(g.target, NameMismatch)
	}
	return io.MultiReader(&hello, reader), nil
}

// startsLikeTLS accepts every record type, since a server may skip an alert
// that comes before the hello. A record whose version is withheld counts too.
func startsLikeTLS(reader *bufio.Reader) bool {
	const firstRecordType, lastRecordType, majorVersion = 20, 24, 3
	if start, _ := reader.Peek(1); start[0] < firstRecordType || start[0] > lastRecordType {
		return false
	}
	start, err := reader.Peek(2)
	return err != nil || start[1] == majorVersion
}

func namesTarget(serverName string, target allowlist.Target) bool {
	if serverName == "" {
		// Clients send no name when they were given an address.
		_, literal := literalAddr(target)
		return literal || target.IsLocalhost()
	}
	named, _ := allowlist.ParseTarget(net.JoinHostPort(serverName, strconv.Itoa(int(target.Port()))))
	return named == target
}

// readServerName lets crypto/tls read a ClientHello, however it is fragmented.
func readServerName(from io.Reader) (name string, ok bool) {
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(mutedConn{reader: from}, config).Handshake() //nolint:noctx // The reader has a deadline.
	return name, ok
}

// mutedConn has only the two methods that a handshake calls, and sends nothing.
type mutedConn struct {
	net.Conn
	reader io.Reader
}

func (c mutedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }
func (mutedConn) Write([]byte) (int, error)         { return 0, io.ErrClosedPipe }
