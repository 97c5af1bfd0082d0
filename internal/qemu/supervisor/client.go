package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"agentbox/internal/link"
	"agentbox/internal/qemu/folder"
	"agentbox/internal/version"
)

// Client talks to the supervisor of one machine.
type Client struct{ Folder folder.Folder }

// ErrUnresponsive says that a sandbox runs but does not answer.
var ErrUnresponsive = errors.New("the sandbox runs but does not answer")

// Status asks the supervisor, which asks the guest.
func (c Client) Status(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerLimit, ErrUnresponsive)
	defer cancel()
	conn, status, err := c.send(ctx, command{Operation: opStatus})
	if err != nil {
		return status, cmp.Or(context.Cause(ctx), err)
	}
	return status, conn.Close()
}

// Exec returns a connection for remoteexec.Run.
func (c Client) Exec(ctx context.Context) (net.Conn, error) {
	conn, status, err := c.send(ctx, command{Operation: opExec})
	if err != nil {
		return nil, err
	}
	if status.Booting {
		_ = conn.Close()
		return nil, errors.New("the sandbox is still booting")
	}
	return conn, nil
}

// Settle makes the new clone durable.
func (c Client) Settle(ctx context.Context) error { return c.do(ctx, command{Operation: opSettle}) }

// Reload makes the supervisor act on changed rules.
func (c Client) Reload(ctx context.Context) error { return c.do(ctx, command{Operation: opReload}) }

// Publish makes the supervisor listen on the recorded ports.
func (c Client) Publish(ctx context.Context) error { return c.do(ctx, command{Operation: opPublish}) }

func (c Client) do(ctx context.Context, asked command) error {
	conn, status, err := c.send(ctx, asked)
	if err != nil {
		return err
	}
	if status.Protocol != version.Protocol {
		err = errors.New("another release of agentbox started this sandbox\nRestart it with: agentbox stop && agentbox start")
	}
	return errors.Join(err, conn.Close())
}

func (c Client) send(ctx context.Context, asked command) (*link.Conn, Status, error) {
	socket, err := c.Folder.Dial(ctx)
	if err != nil {
		return nil, Status{}, fmt.Errorf("reach the supervisor of %s: %w", c.Folder.Name(), err)
	}
	conn := link.NewConn(socket)
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	var status Status
	if err = link.Send(conn, asked); err == nil {
		status, err = link.Receive[Status](conn, 4*link.MaxMessage)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("no answer from the supervisor of %s: %w", c.Folder.Name(), err)
	case status.Error != "":
		err = errors.New(status.Error)
	default:
		return conn, status, nil
	}
	_ = conn.Close()
	return nil, status, err
}
