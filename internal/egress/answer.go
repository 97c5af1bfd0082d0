package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"agentbox/internal/safetext"
)

const (
	answerTimeout = time.Second
	maxDrained    = 256 << 10
)

// refuse logs and answers a request that was blocked or failed, and ends the
// connection. It takes the connection over because net/http cannot set the
// status text, which is all that many clients show of a failed CONNECT.
func (p *Proxy) refuse(w http.ResponseWriter, cause error) {
	p.log.failed(cause)
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if block, ok := errors.AsType[*blockedError](cause); ok {
		summary, body := p.explain(block)
		writeAnswer(conn, http.StatusForbidden, summary, body)
	} else {
		writeAnswer(conn, http.StatusBadGateway, "Bad Gateway", "agentbox could not reach the server: "+safetext.Line(cause.Error())+"\n")
	}
	// Closing on a client that is still sending could lose it the answer.
	closeWrite(conn)
	_, _ = io.CopyN(io.Discard, conn, maxDrained)
}

func (p *Proxy) explain(block *blockedError) (summary, body string) {
	body = fmt.Sprintf("Blocked by network policy: %s\n", block)
	command := block.Command()
	if command == "" {
		return "Blocked by agentbox: " + block.Reason.Describe(), body
	}
	return "Blocked by agentbox; ask the user to run: " + command,
		body + fmt.Sprintf("Ask the user to run this on the host, in the project of sandbox %s:\n\n    %s\n", p.sandbox, command)
}

func writeAnswer(conn net.Conn, status int, summary, body string) {
	response := http.Response{
		StatusCode:    status,
		Status:        summary,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Agentbox-Error": {summary}},
		Body:          io.NopCloser(strings.NewReader(body)),
		ContentLength: int64(len(body)),
		Close:         true,
	}
	var wire bytes.Buffer
	_ = response.Write(&wire)
	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	_, _ = wire.WriteTo(conn)
}
