package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"agentbox/internal/logins"
	"agentbox/internal/safetext"
)

const redacted = "[credential]"

// forward makes a new request, where a reverse proxy would also pass on
// upgrades, trailers and early hints, unchecked. It follows no redirect.
func (g *Gateway) forward(w http.ResponseWriter, request *http.Request, p provider, path string, credential logins.Credential) {
	// Otherwise the reply's first byte closes the body that is still being sent on.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer request.Body.Close()
	outgoing := &http.Request{
		Method:        request.Method,
		URL:           p.url(path, request.URL.Query()),
		Header:        p.header(request.Header, credential),
		ContentLength: request.ContentLength,
	}
	if request.ContentLength != 0 {
		outgoing.Body = io.NopCloser(http.MaxBytesReader(nil, request.Body, maxRequestBody))
	}
	hide := strings.NewReplacer(credential.Reveal(), redacted).Replace
	response, err := g.transport.RoundTrip(outgoing.WithContext(request.Context()))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuseAsTooLarge(w)
		return
	}
	if err != nil {
		fail(w, http.StatusBadGateway, fmt.Sprintf("the host could not reach %s: %s", p.base.Host, safetext.Line(hide(err.Error()))))
		return
	}
	defer response.Body.Close()
	// The transport has undone gzip, the only encoding that it asks for.
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" || response.StatusCode < http.StatusOK {
		refuse(w, http.StatusBadGateway, p.base.Host+" answered in a form that the gateway cannot check for the credential")
		return
	}
	for _, name := range []string{"Set-Cookie", "Content-Length", "Connection", "Keep-Alive", "Alt-Svc"} {
		response.Header.Del(name)
	}
	for name, values := range response.Header {
		for _, value := range values {
			w.Header().Add(name, hide(value))
		}
	}
	w.WriteHeader(response.StatusCode)
	_ = http.NewResponseController(w).Flush()
	if _, err := io.Copy(flushing{w}, hiding(response.Body, credential.Reveal())); err != nil {
		panic(http.ErrAbortHandler) // A reply that was cut short must not end as if it were whole.
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// hidingReader replaces a secret that the server repeats, as some do in errors.
// It holds back only an end that could be the secret's start, so events stream.
type hidingReader struct {
	source io.Reader
	secret []byte
	held   []byte
	ready  []byte
	err    error
}

func hiding(source io.Reader, secret string) io.Reader {
	return &hidingReader{source: source, secret: []byte(secret)}
}

func (h *hidingReader) Read(buffer []byte) (int, error) {
	for len(h.ready) == 0 {
		if h.err != nil {
			return 0, h.err
		}
		var n int
		n, h.err = h.source.Read(buffer)
		text := bytes.ReplaceAll(append(h.held, buffer[:n]...), h.secret, []byte(redacted))
		safe := len(text)
		if !errors.Is(h.err, io.EOF) {
			safe = max(0, len(text)-len(h.secret))
			for !bytes.HasPrefix(h.secret, text[safe:]) {
				safe++
			}
		}
		h.ready, h.held = text[:safe], text[safe:]
	}
	n := copy(buffer, h.ready)
	h.ready = h.ready[n:]
	return n, nil
}
