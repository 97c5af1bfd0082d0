// Package process runs an agent so that nothing it starts outlives it.
package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// gracePeriod lets an agent end its own tools and save its session.
	gracePeriod = 2 * time.Second
	// drainTime and drainBytes bound the reading of a pipe after the agent has
	// ended, in case a process that cannot be killed still holds it.
	drainTime       = time.Second
	drainBytes      = 2 << 20
	stderrTailBytes = 64 << 10
)

// Spec is a program to run.
type Spec struct {
	Argv, Env []string
	Dir       string
	// Tag marks the program's descendants. It must be unique.
	Tag   string
	Stdin string
	// OnLine gets each line of the output, and may not keep it. An error ends the program.
	OnLine       func(line []byte) error
	MaxLineBytes int
	// Stderr gets a copy, unless it is nil.
	Stderr io.Writer
}

// Exit is how a program ended.
type Exit struct {
	// Code is minus the signal's number, if one ended it.
	Code int
	// Stderr is the end of what it wrote there.
	Stderr string
}

// Run returns when the program and its descendants are gone. The error is why
// it could not start or had to be stopped.
func Run(ctx context.Context, spec Spec) (Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, err := newPipe()
	if err != nil {
		return Exit{}, err
	}
	defer stdout.close()
	stderr, err := newPipe()
	if err != nil {
		return Exit{}, err
	}
	defer stderr.close()

	cmd := exec.CommandContext(ctx, spec.Argv[0], spec.Argv[1:]...)
	cmd.Dir, cmd.Env = spec.Dir, slices.Concat(spec.Env, []string{"PWD=" + spec.Dir, tagVariable + spec.Tag})
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return Exit{}, err
	}
	// Should this process die, SIGTERM has the agent end its tools. The signal
	// is sent when the starting thread ends, so the thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	kin := newFamily(spec.Tag)
	cmd.Cancel = func() error {
		kin.signal(cmd.Process.Pid, syscall.SIGTERM)
		return nil
	}
	cmd.WaitDelay = gracePeriod
	if err := cmd.Start(); err != nil {
		return Exit{}, err
	}
	stdout.writer.Close()
	stderr.writer.Close()

	errorText := tail{copy: spec.Stderr}
	var streams sync.WaitGroup
	streams.Go(func() {
		// An agent that does not read its input says so by its exit code.
		_, _ = io.WriteString(stdin, spec.Stdin)
		stdin.Close()
	})
	streams.Go(func() { _, _ = io.Copy(&errorText, stderr) })
	streams.Go(func() {
		if err := readLines(stdout, spec); err != nil {
			stop(err)
			_, _ = io.Copy(io.Discard, stdout)
		}
	})
	err = cmd.Wait()
	kin.kill(cmd.Process.Pid)
	stdout.drain()
	stderr.drain()
	streams.Wait()
	if cmd.ProcessState == nil {
		return Exit{}, err
	}
	exit := Exit{Code: cmd.ProcessState.ExitCode(), Stderr: strings.ToValidUTF8(string(errorText.end), "\uFFFD")}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Code = -int(status.Signal())
	}
	return exit, context.Cause(ctx)
}

func readLines(output io.Reader, spec Spec) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, spec.MaxLineBytes)
	for lines.Scan() {
		if err := spec.OnLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the agent printed a line longer than %d MiB", spec.MaxLineBytes>>20)
	}
	return lines.Err()
}

// pipe is an output stream that ends soon after drain, whoever still holds it.
type pipe struct {
	reader, writer *os.File
	draining       atomic.Bool
	drained        int
}

func newPipe() (*pipe, error) {
	reader, writer, err := os.Pipe()
	return &pipe{reader: reader, writer: writer}, err
}

func (p *pipe) close() {
	p.reader.Close()
	p.writer.Close()
}

func (p *pipe) drain() {
	p.draining.Store(true)
	_ = p.reader.SetReadDeadline(time.Now().Add(drainTime))
}

// Read waits for more only until the deadline, but a slow reader still gets all
// that the pipe holds.
func (p *pipe) Read(buffer []byte) (int, error) {
	n, err := p.reader.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		n, err = p.readWaiting(buffer)
	}
	if p.draining.Load() {
		if p.drained += n; p.drained > drainBytes {
			return n, io.EOF
		}
	}
	return n, err
}

func (p *pipe) readWaiting(buffer []byte) (n int, err error) {
	raw, err := p.reader.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

type tail struct {
	end  []byte
	copy io.Writer
}

func (t *tail) Write(p []byte) (int, error) {
	if t.copy != nil {
		// A log that cannot be written must not block the agent.
		_, _ = t.copy.Write(p)
	}
	t.end = append(t.end, p...)
	t.end = t.end[max(0, len(t.end)-stderrTailBytes):]
	return len(p), nil
}
