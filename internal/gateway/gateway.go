// Package gateway lets a guest use a model with a credential that it never
// sees. The host adds the credential, on the provider's inference routes only.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"agentbox/internal/egress/httpconn"
	"agentbox/internal/logins"
)

const (
	maxRequests       = 64
	maxRequestBody    = 64 << 20
	maxResponseHeader = 64 << 10
	headerTimeout     = 30 * time.Second
	connectTimeout    = 30 * time.Second

	// loginRoute is the gateway's own: it tells a guest the kind of login that is stored.
	loginRoute = "GET /login"
)

// Options configure a Gateway.
type Options struct {
	// Find returns the sandbox's login, or logins.ErrNoLogin. It is called for each request.
	Find func(logins.Agent) (logins.Login, error)

	AnthropicBaseURL string
	OpenAIBaseURL    string
	Upstream         *httpproxy.Config // read from HTTP_PROXY, HTTPS_PROXY and NO_PROXY if nil
}

// Gateway serves one sandbox. Its methods may be called concurrently.
type Gateway struct {
	find      func(logins.Agent) (logins.Login, error)
	providers []provider
	transport *http.Transport
	slots     chan struct{}
}

// New returns a gateway. It connects to nothing until a guest asks.
func New(options Options) (*Gateway, error) {
	anthropicBase, anthropicErr := parseBase(options.AnthropicBaseURL)
	openAIBase, openAIErr := parseBase(options.OpenAIBaseURL)
	if err := cmp.Or(anthropicErr, openAIErr); err != nil {
		return nil, err
	}
	upstream := cmp.Or(options.Upstream, httpproxy.FromEnvironment()).ProxyFunc()
	return &Gateway{
		find:      options.Find,
		providers: []provider{anthropic(anthropicBase), openAI(openAIBase)},
		slots:     make(chan struct{}, maxRequests),
		// HTTP/1.1 only: HTTP/2 would buffer megabytes for each reply that a guest leaves unread.
		transport: &http.Transport{
			Proxy:                  func(r *http.Request) (*url.URL, error) { return upstream(r.URL) },
			DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout:    connectTimeout,
			IdleConnTimeout:        time.Minute,
			MaxConnsPerHost:        maxRequests,
			MaxIdleConnsPerHost:    8,
			MaxResponseHeaderBytes: maxResponseHeader,
		},
	}, nil
}

func parseBase(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the model gateway needs an http or https base URL for each provider")
	}
	return base, nil
}

// ServeConn speaks HTTP on conn until either side or ctx ends it, and closes conn.
func (g *Gateway) ServeConn(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { httpconn.Cut(conn) })()
	httpconn.Serve(ctx, conn, headerTimeout, g.handle)
}

// Close drops the idle connections to the providers.
func (g *Gateway) Close() { g.transport.CloseIdleConnections() }

// handle serves /AGENT/PATH. Paths are compared as they were sent, undecoded.
func (g *Gateway) handle(w http.ResponseWriter, request *http.Request) {
	agent, path, _ := strings.Cut(strings.TrimPrefix(request.URL.EscapedPath(), "/"), "/")
	path = "/" + path
	route := request.Method + " " + path
	index := slices.IndexFunc(g.providers, func(p provider) bool { return string(p.agent) == agent })
	if index < 0 || route != loginRoute && !slices.Contains(g.providers[index].routes, route) {
		refuse(w, http.StatusForbidden, fmt.Sprintf("the gateway serves only inference, and not %.16s %.100s", request.Method, request.URL.EscapedPath()))
		return
	}
	p := g.providers[index]
	login, err := g.find(p.agent)
	switch {
	case errors.Is(err, logins.ErrNoLogin):
		refuse(w, http.StatusUnauthorized, "the host holds no login; ask the user to run: agentbox login "+agent)
	case err != nil:
		// The error itself would show the guest the host's files.
		refuse(w, http.StatusInternalServerError, "the host cannot read its logins; on the host, this says why: agentbox login "+agent)
	case route == loginRoute:
		writeJSON(w, http.StatusOK, loginStatus{Kind: login.Credential.Kind()})
	case request.ContentLength > maxRequestBody:
		refuseAsTooLarge(w)
	default:
		select {
		case g.slots <- struct{}{}:
			defer func() { <-g.slots }()
			g.forward(w, request, p, path, login.Credential)
		default:
			w.Header().Set("Retry-After", "1")
			fail(w, http.StatusTooManyRequests, fmt.Sprintf("the gateway serves at most %d requests at once", maxRequests))
		}
	}
}

type loginStatus struct {
	Kind logins.Kind `json:"kind"`
}

// apiError has the shape that both providers' clients show to the user.
type apiError struct {
	Type  string `json:"type"`
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
}

// refuse is fail for what no retry mends. Claude Code would go on for minutes.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("X-Should-Retry", "false")
	fail(w, status, message)
}

func refuseAsTooLarge(w http.ResponseWriter) {
	refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a request is at most %d MiB", maxRequestBody>>20))
}

func fail(w http.ResponseWriter, status int, message string) {
	body := apiError{Type: "error"}
	body.Error.Type, body.Error.Message = "agentbox_error", "agentbox: "+message
	writeJSON(w, status, body)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
