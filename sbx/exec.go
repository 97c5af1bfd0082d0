package sbx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/child"
	"agentbox/internal/safetext"
)

// Command is a program to run in a sandbox, and its streams.
type Command struct {
	Args           []string
	Dir            string   // the user's home if empty
	Env            []string // NAME=VALUE
	Root           bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, takes the place of the three streams.
	Terminal *os.File
}

// launcher starts every command in the guest. Each argument reaches it behind a
// colon, since sbx before 0.48 refuses an empty one, and is never evaluated.
const launcher = `for word do shift; set -- "$@" "${word#:}"; done; cd -- "${1:-$HOME}" || exit 127; shift; exec "$@"`

// announcement goes before launcher. It parts what sbx prints from what the
// program prints, and sbx's failures from the program's, and names the process.
const announcement = `echo "agentbox-exec $$"; `

var announced = regexp.MustCompile(`agentbox-exec (\d{1,9})\n`)

func (s Sandbox) execArgs(command Command) ([]string, error) {
	if len(command.Args) == 0 {
		return nil, errors.New("no program to run")
	}
	args, script := []string{"exec"}, announcement+launcher
	switch {
	case command.Terminal != nil:
		args, script = append(args, "-i", "-t"), launcher
	case command.Stdin != nil:
		args = append(args, "-i")
	}
	if command.Root {
		args = append(args, "-u", "root")
	}
	for _, variable := range command.Env {
		// Given a bare name, sbx would copy the host's value.
		if strings.Index(variable, "=") < 1 {
			return nil, fmt.Errorf("%.40q is not NAME=VALUE", variable)
		}
		args = append(args, "-e", variable)
	}
	args = append(args, s.name, "sh", "-c", script, "sh", ":"+command.Dir)
	for _, word := range command.Args {
		args = append(args, ":"+word)
	}
	return args, s.check()
}

// Exec returns the program's exit status; with an error that is unknown. It
// starts a stopped sandbox, and returns when the program ends even if Stdin is
// still open. Only the start has a deadline of its own.
func (s Sandbox) Exec(ctx context.Context, command Command) (int, error) {
	args, err := s.execArgs(command)
	if err != nil {
		return 0, err
	}
	if command.Terminal != nil {
		return s.attach(ctx, args, command.Terminal)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &afterAnnouncement{to: orDiscard(command.Stdout), failed: cancel}
	watchdog := time.AfterFunc(s.client.timeout(), func() {
		if stdout.pid.Load() == 0 {
			cancel(stuck("exec", s.client.timeout()))
		}
	})
	defer watchdog.Stop()

	var stderr safetext.Tail
	cmd := s.client.command(ctx, args)
	cmd.Stdout, cmd.Stderr = stdout, io.MultiWriter(&stderr, orDiscard(command.Stderr))
	// A reader that is slow must not lose the end of the output.
	cmd.WaitDelay = 0
	if err := feed(cmd, command.Stdin); err != nil {
		return 0, err
	}
	// Unwatched, since the arguments hold the variables' values.
	err = child.Run(activity.Watch(ctx, activity.Watcher{}), cmd)
	_, exited := errors.AsType[*exec.ExitError](err)
	switch pid := stdout.pid.Load(); {
	case err != nil && ctx.Err() != nil:
		s.terminate(ctx, pid)
		return 0, context.Cause(ctx)
	case err != nil && !exited:
		return 0, fmt.Errorf("run sbx exec: %w", err)
	case pid == 0:
		return 0, refusal("exec", stderr.String())
	}
	return statusOf(cmd)
}

// feed copies input without making the command's end wait for the input's.
func feed(cmd *exec.Cmd, input io.Reader) error {
	if input == nil {
		return nil
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(pipe, input) // The program need not read it all.
		_ = pipe.Close()
	}()
	return nil
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

func statusOf(cmd *exec.Cmd) (int, error) {
	if !cmd.ProcessState.Exited() {
		return 0, fmt.Errorf("sbx exec was ended by a %s", cmd.ProcessState)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// terminator signals the group that $0 leads, or else that process, and kills what is left after three seconds.
const terminator = `target=-$0; kill -TERM "$target" || { target=$0; kill -TERM "$target"; } || exit 0
for tick in $(seq 30); do kill -0 "$target" || exit 0; sleep 0.1; done; kill -KILL "$target"`

// terminate ends a program whose client is gone, which sbx would leave running.
func (s Sandbox) terminate(ctx context.Context, pid int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if pid < 2 {
		return
	}
	// An exec would start a sandbox that was stopped meanwhile.
	if info, err := s.Info(ctx); err == nil && info.Status == Running {
		_ = s.do(ctx, "exec", "-u", "root", s.name, "sh", "-c", terminator, strconv.FormatInt(pid, 10))
	}
}

// attach runs sbx in the foreground of the terminal.
func (s Sandbox) attach(ctx context.Context, args []string, terminal *os.File) (int, error) {
	// On a terminal sbx would start a sign-in, and its own failure would look like the program's.
	if _, err := s.Info(ctx); err != nil {
		return 0, err
	}
	cmd := s.client.command(ctx, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	// This lets it restore the terminal's modes.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && ctx.Err() != nil {
		return 0, context.Cause(ctx)
	} else if err != nil && !exited {
		return 0, fmt.Errorf("run sbx exec: %w", err)
	}
	return statusOf(cmd)
}

// afterAnnouncement passes on only what follows the launcher's announcement.
type afterAnnouncement struct {
	to     io.Writer
	failed func(error)
	before []byte
	pid    atomic.Int64
}

func (a *afterAnnouncement) Write(p []byte) (int, error) {
	rest := p
	if a.pid.Load() == 0 {
		a.before = append(a.before, p...)
		match := announced.FindSubmatchIndex(a.before)
		if match == nil {
			a.before = bytes.Clone(a.before[max(0, len(a.before)-len(announcement)*2):])
			return len(p), nil
		}
		pid, _ := strconv.ParseInt(string(a.before[match[2]:match[3]]), 10, 64) // The pattern admits only short numbers.
		a.pid.Store(max(pid, 1))
		if rest = a.before[match[1]:]; len(rest) == 0 {
			return len(p), nil
		}
	}
	if _, err := a.to.Write(rest); err != nil {
		a.failed(err)
		return 0, err
	}
	return len(p), nil
}
