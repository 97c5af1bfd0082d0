package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/felixge/httpsnoop"

	"agentbox/servermodes"
	"agentbox/servermodes/api"
	"agentbox/servermodes/mcp"
	"agentbox/servermodes/openai"
)

// lastReplies is how long a stopping server waits for clients to take their answers.
const lastReplies = 2 * time.Second

// Listen opens the server's port. With no address given, it listens on every
// interface if each surface has a token, and on loopback otherwise.
func (s Settings) Listen(ctx context.Context, address string) (net.Listener, error) {
	var open []string
	if s.API.On && s.API.Token == "" {
		open = append(open, "CLAUDEBOX_API_MODE_TOKEN")
	}
	if s.MCP.On && s.MCP.Token == "" {
		open = append(open, "CLAUDEBOX_MCP_MODE_TOKEN")
	}
	switch {
	case address == "localhost", address == "" && open != nil:
		address = "127.0.0.1"
	case address == "":
		address = "0.0.0.0"
	}
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	if err != nil {
		return nil, fmt.Errorf("%q is not an IP address, such as 127.0.0.1; the port comes from CLAUDEBOX_API_MODE_PORT or CLAUDEBOX_MCP_MODE_PORT", address)
	}
	if !ip.IsLoopback() && open != nil {
		return nil, fmt.Errorf("anyone who can reach %s could run commands here; set %s, or bind to 127.0.0.1", ip, strings.Join(open, " and "))
	}
	network := "tcp6"
	if ip.Is4() {
		network = "tcp4"
	}
	return new(net.ListenConfig).Listen(ctx, network, netip.AddrPortFrom(ip, *s.Port()).String())
}

func (s Server) httpMode(_ context.Context, engine *servermodes.Engine) (mode, error) {
	handler, finish := http.NotFoundHandler(), func() {}
	if s.MCP.On {
		handler = mcp.New(engine, mcp.Config{Token: s.MCP.Token, AllowedHosts: s.MCPHosts, AllowedOrigins: s.MCPOrigins})
	}
	if s.API.On {
		rest, err := api.New(engine, api.Config{Token: s.API.Token, ResultDir: s.resultDir(), Log: s.Log})
		if err != nil {
			return nil, err
		}
		chat := openai.New(engine, openai.Config{Token: s.API.Token, Models: s.OfferedModels(), Log: s.Log})
		handler, finish = s.mount(rest, chat, handler), rest.Wait
	}
	server := &http.Server{
		Handler: s.logged(handler), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	return func(ctx context.Context) error {
		s.Log.Info("listening", "address", s.Listener.Addr().String(), "api", s.API.On, "mcp", s.MCP.On)
		failed := make(chan error, 1)
		go func() { failed <- server.Serve(s.Listener) }()
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
		// Results can still be polled, and runs cancelled, while Run ends the engine.
		engine.Shutdown(context.WithoutCancel(ctx))
		finish()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastReplies)
		defer cancel()
		if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return server.Close()
	}, nil
}

// resultDir keeps apart the results of servers that share a home but not a root.
func (s Server) resultDir() string {
	return filepath.Join(s.Engine.StateDir, "results", fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Engine.Root))))
}

// OfferedModels are those that OpenAI clients are told of.
func (s Settings) OfferedModels() []string {
	switch {
	case s.Models != nil:
		return s.Models
	case s.Engine.Agent == servermodes.Claude:
		return []string{"haiku", "sonnet", "opus", "opusplan"}
	}
	// The agent's own name stands for its default model.
	return []string{s.Engine.Agent}
}

// mount does not use http.ServeMux, which would redirect the paths that REST must refuse.
func (s Server) mount(rest, chat, tools http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, "/openai/"):
			chat.ServeHTTP(w, r)
		case s.MCP.On && (path == "/mcp" || path == "/mcp/"):
			tools.ServeHTTP(w, r)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

// logged leaves out the query, which may hold a token.
func (s Server) logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httpsnoop.CaptureMetrics(next, w, r)
		level := slog.LevelInfo
		if r.URL.Path == "/healthz" {
			level = slog.LevelDebug
		}
		s.Log.Log(r.Context(), level, "request", "method", r.Method, "path", fmt.Sprintf("%.200s", r.URL.Path),
			"status", answer.Code, "took", answer.Duration.Round(time.Millisecond))
	})
}
