package safetext

import (
	"strings"
	"sync"
)

const tailBytes = 8 << 10

// Tail is a writer that keeps only the end of what it is given, so that an
// untrusted program's output can go into an error. Its zero value is ready.
type Tail struct {
	mu  sync.Mutex
	end []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = append(t.end, p[max(0, len(p)-tailBytes):]...)
	t.end = t.end[max(0, len(t.end)-tailBytes):]
	return len(p), nil
}

// String returns the kept text, trimmed and escaped.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Block(strings.TrimSpace(strings.ReplaceAll(string(t.end), "\r\n", "\n")))
}
