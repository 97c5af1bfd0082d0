package remoteexec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"agentbox/internal/link"
)

// killAfter is how long a program may outlive its client.
const killAfter = 3 * time.Second

// Account is who a program runs as.
type Account struct {
	Credential *syscall.Credential // nil keeps the server's own
	Home       string
	Env        []string
}

// Server runs the programs that Run asks for.
type Server struct {
	Reaper  *Reaper
	Account func(root bool) Account
	// Shortcut, unless it is nil, may replace a user's program with one that comes to the same.
	Shortcut func(Program) Program
}

// Program is what a Server starts.
type Program struct {
	Args, Env []string
	Dir       string
}

// Serve runs one program and closes conn.
func (s Server) Serve(conn net.Conn) error {
	session, err := link.Guest(conn)
	if err != nil {
		return err
	}
	defer session.Close()
	var control, stdio, stderr *link.Conn
	for _, stream := range []**link.Conn{&control, &stdio, &stderr} {
		if *stream, err = session.Accept(); err != nil {
			return err
		}
	}
	start, err := link.Receive[request](control, maxRequest)
	if err != nil {
		return err
	}
	status, err := s.run(start, control, stdio, stderr)
	if err != nil {
		fmt.Fprintf(stderr, "agentbox: %v\n", err)
		status = 126
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = 127
		}
	}
	err = errors.Join(stdio.CloseWrite(), stderr.CloseWrite(), link.Send(control, outcome{status}))
	// Closing first would drop output that is still queued.
	<-session.Done()
	return err
}

func (s Server) run(start request, control, stdio, stderr *link.Conn) (uint8, error) {
	account := s.Account(start.Root)
	streams, err := openStreams(start.Terminal, account.Credential)
	if err != nil {
		return 0, err
	}
	defer streams.close()
	pid, ended, err := s.spawn(start, account, streams)
	streams.closeChildEnds()
	if err != nil {
		return 0, err
	}

	abandoned := make(chan struct{})
	go func() {
		defer close(abandoned)
		for {
			next, err := link.Receive[size](control, maxEvent)
			if err != nil {
				return
			}
			streams.resize(next)
		}
	}()
	go func() {
		_, _ = io.Copy(streams.input, stdio)
		streams.endInput()
	}()
	var copying sync.WaitGroup
	for i, output := range streams.outputs {
		copying.Go(func() { forward([]io.Writer{stdio, stderr}[i], output) })
	}

	var status uint8
	select {
	case status = <-ended:
	case <-abandoned:
		streams.close()
		status = terminate(pid, start.Terminal != nil, ended)
	}
	streams.finishOutputs()
	copying.Wait()
	return status, nil
}

func (s Server) spawn(start request, account Account, streams *streams) (int, <-chan uint8, error) {
	program := Program{Args: convert[string](start.Args), Env: slices.Concat(account.Env, convert[string](start.Env)), Dir: cmp.Or(start.Dir, account.Home)}
	if s.Shortcut != nil && !start.Root {
		program = s.Shortcut(program)
	}
	args, dir := program.Args, program.Dir
	if len(args) == 0 {
		return 0, nil, errors.New("no command was given")
	}
	path := args[0]
	if !strings.Contains(path, "/") {
		var err error
		if path, err = exec.LookPath(path); err != nil {
			return 0, nil, err
		}
	}
	// Environ keeps the last value of each name.
	env := (&exec.Cmd{Env: program.Env}).Environ()
	pid, ended, err := s.Reaper.start(path, args, &syscall.ProcAttr{
		Dir: dir, Env: env, Files: streams.childDescriptors(),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: start.Terminal != nil, Credential: account.Credential},
	})
	if err != nil {
		return 0, nil, fmt.Errorf("run %s in %s: %w", args[0], dir, err)
	}
	return pid, ended, nil
}

// terminate ends the process group of a program whose client has gone.
func terminate(pid int, onTerminal bool, ended <-chan uint8) uint8 {
	signal := syscall.SIGTERM
	if onTerminal {
		signal = syscall.SIGHUP
	}
	_ = syscall.Kill(-pid, signal)
	select {
	case status := <-ended:
		return status
	case <-time.After(killAfter):
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		return <-ended
	}
}
