package safetext

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// Writer escapes a stream as Block does. A carriage return, as in a progress
// bar, becomes a line break. A character that is split between writes stays whole.
type Writer struct {
	To      io.Writer
	pending []byte
}

func (w *Writer) Write(p []byte) (int, error) {
	text := append(w.pending, p...) //nolint:gocritic // pending is replaced below
	end := len(text)
	for i := max(0, end-utf8.UTFMax+1); i < end; i++ {
		if !utf8.FullRune(text[i:]) {
			end = i
		}
	}
	w.pending = bytes.Clone(text[end:])
	_, err := io.WriteString(w.To, Block(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text[:end]))))
	return len(p), err
}

// Flush writes out a last character that was never completed.
func (w *Writer) Flush() { _, _ = io.WriteString(w.To, Block(string(w.pending))) }
