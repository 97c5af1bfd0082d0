// Package openai serves an engine's agent over OpenAI's chat completions protocol.
package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"agentbox/internal/httpguard"
	"agentbox/servermodes"
)

// Config sets up a handler.
type Config struct {
	// Token is the bearer token. Without one, only requests that name a loopback
	// host and come from no foreign web page are admitted.
	Token string
	// Models are the names to list. A request may name any other.
	Models []string
	Log    *slog.Logger
}

type handler struct {
	engine  *servermodes.Engine
	guard   httpguard.Guard
	models  []string
	fetcher *fetcher
	log     *slog.Logger
	routes  *http.ServeMux
	// keepAlive is the time between empty chunks, which keep a stream from looking idle.
	keepAlive time.Duration
}

// New returns the handler of the paths under /openai/.
func New(engine *servermodes.Engine, config Config) http.Handler {
	h := &handler{
		engine:    engine,
		guard:     httpguard.Guard{Token: config.Token, TokenSuffices: true},
		models:    config.Models,
		fetcher:   newFetcher(http.ProxyFromEnvironment),
		log:       cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		routes:    http.NewServeMux(),
		keepAlive: 15 * time.Second,
	}
	h.route(http.MethodGet, "/openai/v1/models", h.listModels)
	h.route(http.MethodGet, "/openai/v1/models/{id...}", h.showModel)
	h.route(http.MethodPost, "/openai/v1/chat/completions", h.chat)
	h.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		h.fail(w, failure(http.StatusNotFound, "not_found", "Not Found"))
	})
	return h
}

func (h *handler) route(method, path string, serve func(http.ResponseWriter, *http.Request) error) {
	h.routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method {
			w.Header().Set("Allow", method)
			h.fail(w, failure(http.StatusMethodNotAllowed, "method_not_allowed", "Method Not Allowed"))
		} else if err := serve(w, r); err != nil {
			h.fail(w, err)
		}
	})
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch refusal := h.guard.Check(r); {
	case refusal == nil:
		h.routes.ServeHTTP(w, r)
	case refusal.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.fail(w, failure(refusal.Status, "invalid_api_key", "%s", refusal.Message))
	default:
		h.fail(w, failure(refusal.Status, "foreign_request", "%s", refusal.Message))
	}
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int    `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func newModel(id string) model { return model{ID: id, Object: "model", OwnedBy: "aicodebox"} }

func (h *handler) listModels(w http.ResponseWriter, _ *http.Request) error {
	if len(h.models) == 0 {
		return failure(http.StatusServiceUnavailable, "no_models", "no models are listed; set CLAUDEBOX_AVAILABLE_MODELS")
	}
	list := struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{Object: "list"}
	for _, id := range h.models {
		list.Data = append(list.Data, newModel(id))
	}
	writeJSON(w, http.StatusOK, list)
	return nil
}

func (h *handler) showModel(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if !slices.Contains(h.models, withoutProvider(id)) {
		return failure(http.StatusNotFound, "model_not_found", "model '%s' is not listed", id)
	}
	writeJSON(w, http.StatusOK, newModel(id))
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}

func randomHex(digits int) string {
	bytes := make([]byte, digits/2)
	_, _ = rand.Read(bytes) // It never fails.
	return hex.EncodeToString(bytes)
}
