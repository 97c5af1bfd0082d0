package remoteexec

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"agentbox/internal/link"

	"golang.org/x/term"
)

// terminal is the user's terminal in raw mode, where Ctrl-C is only a byte for
// the far terminal to act on.
type terminal struct {
	fd      int
	before  *term.State
	resized chan os.Signal
}

func attach(file *os.File) (*terminal, error) {
	t := &terminal{fd: int(file.Fd()), resized: make(chan os.Signal, 1)}
	var err error
	if t.before, err = term.MakeRaw(t.fd); err != nil {
		return nil, fmt.Errorf("take over the terminal: %w", err)
	}
	signal.Notify(t.resized, syscall.SIGWINCH)
	return t, nil
}

func (t *terminal) restore() {
	signal.Stop(t.resized)
	_ = term.Restore(t.fd, t.before)
}

func (t *terminal) hungUp() bool { return !term.IsTerminal(t.fd) }

func (t *terminal) size() size {
	columns, rows, err := term.GetSize(t.fd)
	if err != nil || columns == 0 || rows == 0 {
		return size{Rows: 24, Columns: 80}
	}
	return size{Rows: uint16(rows), Columns: uint16(columns)}
}

func (t *terminal) reportSizes(ctx context.Context, control *link.Conn) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.resized:
			_ = link.Send(control, t.size())
		}
	}
}
