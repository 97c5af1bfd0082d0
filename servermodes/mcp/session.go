package mcp

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// This file gives a missing or unknown session claudebox's answers. The SDK's
// are a 200 and a plain-text 404.

const (
	sessionHeader = "Mcp-Session-Id"
	// maxOpeningBytes bounds a message that comes without a session.
	maxOpeningBytes = 1 << 20
)

// checkSession answers a request that needs a session and names none.
func checkSession(w http.ResponseWriter, r *http.Request) (ok bool) {
	if r.Header.Get(sessionHeader) != "" || r.Method != http.MethodPost {
		return true
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxOpeningBytes))
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct {
		Method string `json:"method"`
	}
	// The SDK explains a malformed message. Newer clients try server/discover first.
	if err == nil && (json.Unmarshal(body, &message) != nil || message.Method == "initialize" || message.Method == "server/discover") {
		return true
	}
	refuseSession(w, http.StatusBadRequest, "Bad Request: Missing session ID")
	return false
}

func refuseSession(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, struct {
		Version string        `json:"jsonrpc"`
		ID      *string       `json:"id"`
		Error   jsonrpc.Error `json:"error"`
	}{Version: "2.0", Error: jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: message}})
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
