package api

import (
	_ "embed"
	"fmt"
	"html"
	"io"
	"net/http"
)

//go:embed openapi.json
var document string

func serveDocument(w http.ResponseWriter, _ *http.Request, _ string) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, document)
	return nil
}

// serveDocs shows the document without a viewer's script, which would have to come from elsewhere.
func serveDocs(w http.ResponseWriter, _ *http.Request, _ string) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprintf(w, `<!doctype html><title>agentbox REST API</title><h1>agentbox REST API</h1>`+
		`<p>Load <a href="openapi.json">openapi.json</a> in any OpenAPI client.</p><pre>%s</pre>`, html.EscapeString(document))
	return nil
}
