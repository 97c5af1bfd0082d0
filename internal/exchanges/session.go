package exchanges

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxOpeningBytes bounds a message that comes without a session.
const maxOpeningBytes = 1 << 20

// LacksSession reports whether a request needs a session and names none. The SDK would answer 200.
func LacksSession(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Mcp-Session-Id") != "" || r.Method != http.MethodPost {
		return false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxOpeningBytes))
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct {
		Method string `json:"method"`
	}
	// The SDK explains a malformed message. Newer clients try server/discover first.
	return err != nil || json.Unmarshal(body, &message) == nil && message.Method != "initialize" && message.Method != "server/discover"
}

// Refuse answers with a JSON-RPC error that belongs to no call.
func Refuse(w http.ResponseWriter, status int, code int64, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // It fails only when the client has gone.
		Version string        `json:"jsonrpc"`
		ID      *string       `json:"id"`
		Error   jsonrpc.Error `json:"error"`
	}{Version: "2.0", Error: jsonrpc.Error{Code: code, Message: message}})
}
