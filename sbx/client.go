// Package sbx is a typed client of Docker Sandboxes' sbx command, from 0.39 to
// 0.54. Every difference between those versions ends here.
//
// No call passes the host's SSH agent on, every captured call has a deadline
// and no terminal, and a rule or a secret can be written only for a Sandbox.
package sbx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"agentbox/internal/child"
	"agentbox/internal/safetext"
)

const (
	defaultTimeout = time.Minute
	// imageFactor stretches the deadline of a call that pulls, saves or loads an image.
	imageFactor = 30
	maxAnswer   = 64 << 20
	// pipeGrace bounds the wait for streams that sbx's daemon may have inherited.
	pipeGrace = time.Second
)

// Client runs one sbx program. Its methods may be called concurrently.
type Client struct {
	// Program is the sbx command.
	Program string
	// Timeout bounds a call that moves no image. It is a minute if zero.
	Timeout time.Duration

	mutex   sync.Mutex
	version *Version
}

func (c *Client) timeout() time.Duration {
	if c.Timeout > 0 {
		return c.Timeout
	}
	return defaultTimeout
}

func (c *Client) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SSH_AUTH_SOCK=") })
	// The daemon that a call starts must not hold a project's folder.
	cmd.Dir = "/"
	cmd.WaitDelay = pipeGrace
	return cmd
}

// call is a command line whose output is captured.
type call struct {
	args       []string
	stdin      io.Reader
	movesImage bool
}

// capture returns the standard output, even of a call that failed.
func (c *Client) capture(ctx context.Context, request call) ([]byte, error) {
	limit := c.timeout()
	if request.movesImage {
		limit *= imageFactor
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, stuck(request.args[0], limit))
	defer cancel()
	var stdout boundedBuffer
	var stderr safetext.Tail
	cmd := c.command(ctx, request.args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = request.stdin, &stdout, &stderr
	err := child.Run(ctx, cmd)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return stdout.kept.Bytes(), refusal(request.args[0], stderr.String())
	}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.kept.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("run sbx %s: %w", request.args[0], err)
}

func (c *Client) do(ctx context.Context, args ...string) error {
	_, err := c.capture(ctx, call{args: args})
	return err
}

// query runs a command with --json and decodes its answer.
func query[T any](ctx context.Context, c *Client, args ...string) (T, error) {
	var answer T
	output, err := c.capture(ctx, call{args: append(args, "--json")})
	if err != nil {
		return answer, err
	}
	err = decode(args[0], output, &answer)
	return answer, err
}

// decode reads the first value only: an update notice may follow it.
func decode[T any](command string, output []byte, answer *T) error {
	if err := json.NewDecoder(bytes.NewReader(output)).Decode(answer); err != nil {
		return unreadable(command, err)
	}
	return nil
}

// queryList reads a listing, which is a bare array from 0.48 and an object with
// the array under key before. Any other object is an error, not an empty list.
func queryList[T any](ctx context.Context, c *Client, key string, args ...string) ([]T, error) {
	listing, err := query[json.RawMessage](ctx, c, args...)
	if err != nil {
		return nil, err
	}
	if listing[0] == '{' {
		var wrapper map[string]json.RawMessage
		if err := decode(args[0], listing, &wrapper); err != nil {
			return nil, err
		}
		if listing = wrapper[key]; listing == nil {
			return nil, unreadable(args[0], fmt.Errorf("it has no %q", key))
		}
	}
	var rows []T
	err = decode(args[0], listing, &rows)
	return rows, err
}

type boundedBuffer struct{ kept bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.kept.Len()+len(p) > maxAnswer {
		return 0, errors.New("its answer is longer than 64 MiB")
	}
	return b.kept.Write(p)
}
