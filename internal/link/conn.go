package link

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// HalfCloser is a connection whose sending side can end first.
type HalfCloser interface {
	net.Conn
	CloseWrite() error
}

// Conn is a connection that starts with lines of JSON and may go on as bytes.
type Conn struct {
	HalfCloser
	reader *bufio.Reader
}

// NewConn wraps a connection that nothing has read from yet.
func NewConn(conn HalfCloser) *Conn {
	return &Conn{HalfCloser: conn, reader: bufio.NewReader(conn)}
}

func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Send writes one message.
func Send[T any](c *Conn, message T) error { return json.NewEncoder(c).Encode(message) }

// Receive reads one message of at most limit bytes.
func Receive[T any](c *Conn, limit int) (T, error) {
	var message T
	var line []byte
	for {
		part, err := c.reader.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit {
			return message, fmt.Errorf("a message is longer than %d bytes", limit)
		}
		if err == nil {
			return message, json.Unmarshal(line, &message)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return message, err
		}
	}
}

// FrameBytes is the most that one frame of the link holds. Under emulation a small write costs nearly as much.
const FrameBytes = 64 << 10

// Splice copies both ways, passing on each half-close, and closes both
// connections when both directions have ended or one has failed.
func Splice(a, b HalfCloser) {
	closeBoth := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer closeBoth()
	var copying sync.WaitGroup
	for _, direction := range []struct{ to, from HalfCloser }{{a, b}, {b, a}} {
		copying.Go(func() {
			source := &watchedReader{reader: direction.from}
			_, _ = io.CopyBuffer(struct{ io.Writer }{direction.to}, source, make([]byte, FrameBytes))
			// A failed write leaves the other direction alone: a server that
			// stopped reading may still have its answer on the way.
			if source.failed {
				closeBoth()
			}
			_ = direction.to.CloseWrite()
		})
	}
	copying.Wait()
}

type watchedReader struct {
	reader io.Reader
	failed bool
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	w.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}
