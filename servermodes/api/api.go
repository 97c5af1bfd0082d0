// Package api serves an engine's runs and files over REST, in claudebox's shapes.
package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"agentbox/internal/httpguard"
	"agentbox/servermodes"
	"agentbox/servermodes/internal/files"
)

// Config sets up a Handler.
type Config struct {
	// Token is the bearer token. Without one, only requests that name a loopback
	// host and come from no foreign web page are admitted.
	Token string
	// ResultDir keeps the results of async runs. It is required.
	ResultDir string
	Log       *slog.Logger
}

// Handler is the REST API.
type Handler struct {
	engine  *servermodes.Engine
	files   files.Root
	guard   httpguard.Guard
	results *store
	log     *slog.Logger
	routes  []route
	// saving counts the async runs whose results are not stored yet.
	saving sync.WaitGroup
}

// route is an operation of the OpenAPI document. Its path may end in a {parameter}.
type route struct {
	method, path string
	public       bool
	serve        func(w http.ResponseWriter, r *http.Request, parameter string) error
}

// New takes up the results that an earlier Handler left in Config.ResultDir.
func New(engine *servermodes.Engine, config Config) (*Handler, error) {
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	results, err := openStore(config.ResultDir, time.Now, log)
	if err != nil {
		return nil, err
	}
	h := &Handler{
		engine: engine, files: files.Root{Dir: engine.Root()}, results: results, log: log,
		guard: httpguard.Guard{Token: config.Token, TokenSuffices: true},
	}
	h.routes = []route{
		{http.MethodGet, "/healthz", true, h.health},
		{http.MethodGet, "/openapi.json", true, serveDocument},
		{http.MethodGet, "/docs", true, serveDocs},
		{http.MethodGet, "/status", false, h.status},
		{http.MethodPost, "/run", false, h.run},
		{http.MethodGet, "/run/result", false, h.result},
		{http.MethodDelete, "/run/{runId}", false, h.cancel},
		{http.MethodGet, "/files", false, h.getFile},
		{http.MethodGet, "/files/{path}", false, h.getFile},
		{http.MethodPut, "/files/{path}", false, h.putFile},
		{http.MethodDelete, "/files/{path}", false, h.deleteFile},
	}
	return h, nil
}

// Wait returns when the result of every async run is stored. Call it after the
// engine's Shutdown.
func (h *Handler) Wait() { h.saving.Wait() }

// ServeHTTP does its own routing, since http.ServeMux would redirect a path
// with ".." in it rather than let it be refused.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, route := range h.routes {
		parameter, matches := route.match(r.URL.Path)
		if !matches {
			continue
		}
		if route.method != r.Method {
			allowed = append(allowed, route.method)
			continue
		}
		var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := route.serve(w, r, parameter); err != nil {
				h.fail(w, err)
			}
		})
		if !route.public {
			handler = h.guard.Wrap(handler)
		}
		handler.ServeHTTP(w, r)
		return
	}
	if allowed == nil {
		h.fail(w, refusal{http.StatusNotFound, "Not Found"})
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	h.fail(w, refusal{http.StatusMethodNotAllowed, "Method Not Allowed"})
}

func (r route) match(path string) (parameter string, matches bool) {
	prefix, _, open := strings.Cut(r.path, "{")
	if !open {
		return "", path == r.path
	}
	return strings.CutPrefix(path, prefix)
}

func (h *Handler) health(w http.ResponseWriter, _ *http.Request, _ string) error {
	return reply(w, http.StatusOK, struct {
		OK      bool   `json:"ok"`
		Adapter string `json:"adapter"`
	}{true, h.engine.Agent()})
}

// refusal is an error with a status of its own.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

type detail[T any] struct {
	Detail T `json:"detail"`
}

func (h *Handler) fail(w http.ResponseWriter, err error) {
	if servermodes.KindOf(err) == servermodes.BadOption {
		err = problems{{Type: "value_error", Loc: []string{"body"}, Msg: err.Error()}}
	}
	if invalid, ok := errors.AsType[problems](err); ok {
		_ = reply(w, http.StatusUnprocessableEntity, detail[problems]{invalid})
		return
	}
	status := statusOf(err)
	switch status {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "5")
	case http.StatusInternalServerError:
		h.log.Error("request failed", "error", err)
	}
	_ = reply(w, status, detail[string]{err.Error()})
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch servermodes.KindOf(err) {
	case servermodes.BadWorkspace:
		return http.StatusBadRequest
	case servermodes.TooLarge:
		return http.StatusRequestEntityTooLarge
	case servermodes.Busy:
		return http.StatusConflict
	case servermodes.QueueFull:
		return http.StatusTooManyRequests
	case servermodes.Closed:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// reply fails only before it has sent anything.
func reply[T any](w http.ResponseWriter, status int, body T) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(text) // A client that has left cannot be told.
	return nil
}
