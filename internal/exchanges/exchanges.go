// Package exchanges is what both MCP servers add to the SDK's HTTP transport: a
// tool's call ends with its request, and a missing session is refused.
package exchanges

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
)

// exchangeHeader carries an exchange's key through the SDK, which hands a tool
// the request's headers but not its context.
const exchangeHeader = "X-Agentbox-Exchange"

// Table holds the HTTP requests in progress. Streams cannot be resumed, so a
// call whose request has ended has no one to answer.
type Table struct {
	mu   sync.Mutex
	open map[string]context.Context
}

// Begin returns the request to pass on to the SDK. Call end once it is answered.
func (e *Table) Begin(r *http.Request) (tagged *http.Request, end func()) {
	key := rand.Text()
	tagged = r.Clone(r.Context())
	tagged.Header.Set(exchangeHeader, key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		e.open = map[string]context.Context{}
	}
	e.open[key] = r.Context()
	return tagged, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.open, key)
	}
}

// Bind returns a context that also ends with the request that had this header.
func (e *Table) Bind(ctx context.Context, header http.Header) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	if request, open := e.open[header.Get(exchangeHeader)]; open {
		context.AfterFunc(request, cancel)
	} else {
		cancel()
	}
	return ctx, cancel
}
