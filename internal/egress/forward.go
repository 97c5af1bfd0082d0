package egress

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"agentbox/internal/link"
)

func (s *session) proxyRequest(ctx context.Context, w http.ResponseWriter, request *http.Request) error {
	if request.Method == http.MethodConnect {
		return s.tunnel(ctx, w, request)
	}
	port, known := defaultPort(request.URL.Scheme)
	if !known {
		return blockedAsInvalid(request.Host)
	}
	// net/http has already replaced any Host header with the URL's host.
	if err := s.prepareTransport(ctx, request.URL.Scheme, withPort(request.URL.Host, port)); err != nil {
		return err
	}
	return s.forward(w, request, request.URL.Scheme)
}

func withPort(host, fallback string) string {
	parsed := url.URL{Host: host}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), fallback))
}

// prepareTransport judges a request. Successive requests to one server share a
// route and a connection.
func (s *session) prepareTransport(ctx context.Context, scheme, hostPort string) error {
	origin := scheme + "://" + hostPort
	if origin == s.origin {
		return s.proxy.check(s.route.Load())
	}
	s.dropTransport()
	r, err := s.open(ctx, scheme, hostPort)
	if err != nil {
		return err
	}
	s.origin = origin
	s.transport = &http.Transport{
		Proxy: http.ProxyURL(r.upstream),
		// The session's context, because the transport lets a dial outlive its request.
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			if r.upstream != nil {
				return s.proxy.dialUpstream(ctx, r.upstream)
			}
			return s.proxy.dial(ctx, r)
		},
		DisableCompression:     true,
		MaxConnsPerHost:        1,
		MaxResponseHeaderBytes: maxResponseHeader,
		TLSHandshakeTimeout:    dialTimeout,
	}
	return nil
}

func (s *session) dropTransport() {
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
	s.transport, s.origin = nil, ""
}

// forward sends a request along the session's route, under the name that was judged.
func (s *session) forward(w http.ResponseWriter, request *http.Request, scheme string) (err error) {
	port, _ := defaultPort(scheme)
	host := strings.TrimSuffix(s.route.Load().target.String(), ":"+port)
	// After any other upgrade, such as h2c, requests could name any host unseen.
	if !strings.EqualFold(request.Header.Get("Upgrade"), "websocket") {
		request.Header.Del("Upgrade")
	}
	// Otherwise the reply's first byte closes the body that is still being sent on.
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // Do not guess one that the server left out.
	forwarder := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Host = host
			r.Out.URL = &url.URL{Scheme: scheme, Host: host, Path: r.In.URL.Path, RawPath: r.In.URL.RawPath, RawQuery: r.In.URL.RawQuery}
		},
		Transport:     s.transport,
		FlushInterval: -1,
		BufferPool:    frames{},
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	forwarder.ServeHTTP(w, request)
	return err
}

// frames has an answer copied in pieces that fill the link's frames.
type frames struct{}

func (frames) Get() []byte { return make([]byte, link.FrameBytes) }
func (frames) Put([]byte)  {}
