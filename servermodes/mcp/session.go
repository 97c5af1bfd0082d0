package mcp

import (
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentbox/internal/exchanges"
)

// This file gives a missing or unknown session claudebox's answers. The SDK's
// are a 200 and a plain-text 404.

func refuseSession(w http.ResponseWriter, status int, message string) {
	exchanges.Refuse(w, status, jsonrpc.CodeInvalidRequest, message)
}

// sessionErrors replaces the SDK's answer to an unknown session.
type sessionErrors struct {
	http.ResponseWriter
	replaced bool
}

func (w *sessionErrors) WriteHeader(status int) {
	if status == http.StatusNotFound && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
		w.replaced = true
		refuseSession(w.ResponseWriter, status, "Session not found")
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *sessionErrors) Write(data []byte) (int, error) {
	if w.replaced {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (w *sessionErrors) Unwrap() http.ResponseWriter { return w.ResponseWriter }
