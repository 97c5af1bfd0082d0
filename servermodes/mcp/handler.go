// Package mcp serves an engine's agent and files as Model Context Protocol
// tools, over streamable HTTP.
package mcp

import (
	"encoding/json"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/internal/exchanges"
	"agentbox/internal/httpguard"
	"agentbox/internal/version"
	"agentbox/servermodes"
	"agentbox/servermodes/internal/files"
)

const (
	// maxFileBytes bounds what read_file returns and write_file takes.
	maxFileBytes = 16 << 20
	// maxBodyBytes leaves room for such a file in JSON's escapes.
	maxBodyBytes = 4 * maxFileBytes
	sessionLife  = 24 * time.Hour
)

// Config sets up a handler.
type Config struct {
	// Token, unless it is empty, must come as a bearer token or as ?apiToken=.
	Token string
	// AllowedHosts and AllowedOrigins hold exact values, or ones ending in ":*"
	// for any port. Nil means loopback. They apply with a token too.
	AllowedHosts, AllowedOrigins []string
}

type handler struct {
	engine    *servermodes.Engine
	root      files.Root
	guard     httpguard.Guard
	transport http.Handler
	exchanges exchanges.Table
	// heartbeat is the longest that a run goes without reporting progress.
	heartbeat time.Duration
}

// New returns a handler that answers at whatever path it is mounted on.
func New(engine *servermodes.Engine, config Config) http.Handler {
	h := &handler{
		engine: engine, root: files.Root{Dir: engine.Root()}, heartbeat: 10 * time.Second,
		guard: httpguard.Guard{Token: config.Token, QueryParameter: "apiToken", Hosts: config.AllowedHosts, Origins: config.AllowedOrigins},
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "aicodebox", Title: "agentbox", Version: version.Release},
		&sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	h.addPromptTool(server)
	h.addFileTools(server)
	h.transport = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		SessionTimeout: sessionLife, MaxRequestBodyBytes: maxBodyBytes,
		// The guard does this, and also admits the hosts that the user listed.
		DisableLocalhostProtection: true,
	})
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refusal := h.guard.Check(r); refusal != nil {
		if refusal.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refusal.Message = "unauthorized"
		}
		writeJSON(w, refusal.Status, map[string]string{"detail": refusal.Message})
		return
	}
	if exchanges.LacksSession(w, r) {
		refuseSession(w, http.StatusBadRequest, "Bad Request: Missing session ID")
		return
	}
	r, end := h.exchanges.Begin(r)
	defer end()
	h.transport.ServeHTTP(&sessionErrors{ResponseWriter: w}, r)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}
