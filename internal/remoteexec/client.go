package remoteexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"agentbox/internal/driver"
	"agentbox/internal/link"

	"golang.org/x/sync/errgroup"
)

// ErrLost says that a command's outcome is unknown.
var ErrLost = errors.New("the connection to the sandbox ended before its command did")

// Run runs command through a Server at the other end of conn, and closes conn.
// When ctx ends, so does the program.
func Run(ctx context.Context, conn net.Conn, command driver.Command) (int, error) {
	status, err := run(ctx, conn, command)
	if err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return status, err
}

func run(ctx context.Context, conn net.Conn, command driver.Command) (int, error) {
	session, err := link.Host(conn, 0)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()

	var control, stdio, stderr *link.Conn
	for _, stream := range []**link.Conn{&control, &stdio, &stderr} {
		if *stream, err = session.Open(ctx); err != nil {
			return 0, lost(err)
		}
	}
	start := request{Args: convert[[]byte](command.Args), Env: convert[[]byte](command.Env), Dir: command.Dir, Root: command.Root}
	var local *terminal
	if command.Terminal != nil {
		if local, err = attach(command.Terminal); err != nil {
			return 0, err
		}
		defer local.restore()
		start.Terminal = new(local.size())
	}
	if err := link.Send(control, start); err != nil {
		return 0, lost(err)
	}
	if local != nil {
		go local.reportSizes(ctx, control)
	}

	go func() {
		if command.Stdin != nil {
			_, _ = io.Copy(stdio, command.Stdin)
		}
		// Under su or sudo, no signal says that the terminal has gone.
		if local != nil && local.hungUp() {
			_ = session.Close()
		}
		_ = stdio.CloseWrite()
	}()
	group.Go(func() error { return receive(command.Stdout, stdio) })
	group.Go(func() error { return receive(command.Stderr, stderr) })
	var result outcome
	group.Go(func() (err error) {
		if result, err = link.Receive[outcome](control, maxEvent); err != nil {
			return lost(err)
		}
		return nil
	})
	err = group.Wait()
	return int(result.Status), err
}

func receive(to io.Writer, from io.Reader) error {
	_, err := io.Copy(cmp.Or(to, io.Discard), guestOutput{from})
	return err
}

// guestOutput tells a broken link apart from a host that cannot take the output.
type guestOutput struct{ io.Reader }

func (g guestOutput) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reset stream wraps EOF.
		err = lost(err)
	}
	return n, err
}

func lost(err error) error {
	return fmt.Errorf("%w: %w", ErrLost, err)
}
