package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	dialTimeout    = 30 * time.Second
	attemptTimeout = 10 * time.Second
)

// dial opens a byte stream to the route's target.
func (p *Proxy) dial(ctx context.Context, r *route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.upstream != nil {
		return p.dialThroughUpstream(ctx, r)
	}
	var first error
	for _, addr := range r.addrs {
		conn, err := p.attempt(ctx, netip.AddrPortFrom(addr, r.target.Port()).String())
		if err == nil {
			return conn, nil
		}
		if first = cmp.Or(first, err); ctx.Err() != nil {
			break
		}
	}
	return nil, first
}

func (p *Proxy) attempt(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return p.dialer.DialContext(ctx, "tcp", address)
}

// dialUpstream connects to the host's own proxy, and not beyond it.
func (p *Proxy) dialUpstream(ctx context.Context, upstream *url.URL) (net.Conn, error) {
	port, known := defaultPort(upstream.Scheme)
	if !known {
		return nil, fmt.Errorf("the host's proxy variables name a %s proxy, and agentbox needs an http or https one", upstream.Scheme)
	}
	conn, err := p.attempt(ctx, net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("connect to the host's proxy: %w", err)
	}
	return conn, nil
}

func (p *Proxy) dialThroughUpstream(ctx context.Context, r *route) (net.Conn, error) {
	conn, err := p.dialUpstream(ctx, r.upstream)
	if err != nil {
		return nil, err
	}
	if r.upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: r.upstream.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	tunnel, err := requestTunnel(conn, r)
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the host's proxy opened no tunnel: %w", err)
	}
	return tunnel, nil
}

func requestTunnel(conn net.Conn, r *route) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: r.target.String()}, Header: http.Header{}}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxResponseHeader))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return withBuffered(conn, reader), nil
}

func defaultPort(scheme string) (port string, known bool) {
	switch scheme {
	case "http":
		return "80", true
	case "https":
		return "443", true
	}
	return "", false
}
