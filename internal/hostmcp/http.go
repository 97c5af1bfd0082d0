package hostmcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/internal/exchanges"
	"agentbox/internal/httpguard"
	"agentbox/internal/statefile"
)

const (
	tokenVersion = 1
	maxBodyBytes = 64 << 20
	// refusedCode is the JSON-RPC code of codebox's refusals.
	refusedCode = -32000
)

// HTTP is how the server listens.
type HTTP struct {
	Listener net.Listener
	Token    string
	// Origins are the web pages that may call, or "*". Nil means the server's own.
	Origins []string
	// SessionTimeout ends an idle session, unless it is 0.
	SessionTimeout time.Duration
}

// StoredToken is made once, so that a client's settings outlast the server.
func (s *Server) StoredToken(ctx context.Context) (string, error) {
	type record struct {
		Version int    `json:"version"`
		Token   string `json:"token"`
	}
	path := filepath.Join(s.manager.Dirs.State, "mcp", "token.json")
	unlock, err := statefile.Lock(ctx, path+".lock", nil)
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, err := statefile.Read[record](path, tokenVersion)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stored.Token == "" {
		stored = record{tokenVersion, rand.Text()}
		err = statefile.Write(path, stored)
	}
	return stored.Token, err
}

// ListenAndServe answers at /mcp until the server ends.
func (s *Server) ListenAndServe(config HTTP) error {
	server := &http.Server{Handler: s.handler(config), ReadHeaderTimeout: 30 * time.Second}
	defer context.AfterFunc(s.life, func() { _ = server.Close() })()
	if err := server.Serve(config.Listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler(config HTTP) http.Handler {
	address := config.Listener.Addr().(*net.TCPAddr)
	if config.Origins == nil {
		config.Origins = []string{fmt.Sprint("http://localhost:", address.Port), "http://" + address.String()}
	}
	transport := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk },
		&sdk.StreamableHTTPOptions{SessionTimeout: config.SessionTimeout, MaxRequestBodyBytes: maxBodyBytes})
	// The transport checks the Host of a request to a loopback address.
	guarded := httpguard.Guard{Token: config.Token, QueryParameter: "apiToken", TokenSuffices: true}.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if exchanges.LacksSession(w, r) {
			exchanges.Refuse(w, http.StatusBadRequest, refusedCode, "Bad Request: missing or invalid mcp-session-id")
			return
		}
		r, end := s.exchanges.Begin(r)
		defer end()
		transport.ServeHTTP(w, r)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/mcp" && r.URL.Path != "/mcp/":
			http.NotFound(w, r)
		case !admitOrigin(w, r, config.Origins):
			exchanges.Refuse(w, http.StatusForbidden, refusedCode, "Origin not allowed")
		case r.Method == http.MethodOptions:
			w.WriteHeader(http.StatusNoContent)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

// admitOrigin also tells a browser what the page may do.
func admitOrigin(w http.ResponseWriter, r *http.Request, allowed []string) bool {
	origin, header := r.Header.Get("Origin"), w.Header()
	header.Set("Vary", "Origin")
	if origin == "" {
		return true
	}
	if !slices.Contains(allowed, origin) && !slices.Contains(allowed, "*") {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID, Mcp-Method, Mcp-Name, Mcp-Protocol-Version, Mcp-Session-Id")
	header.Set("Access-Control-Expose-Headers", "Mcp-Session-Id")
	return true
}
