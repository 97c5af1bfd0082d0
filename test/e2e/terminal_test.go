//go:build e2e

package e2e

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// screen is what a terminal has been sent.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the screen: %q", s)
		}
	}()
	eventually(t, text, func() bool { return strings.Contains(s.String(), text) })
}

// window is a command on a terminal of its own.
type window struct {
	t                  *testing.T
	cmd                *exec.Cmd
	keyboard, terminal *os.File
	// found is the terminal's state before the command.
	found *term.State
	shown screen
}

func (p project) window(args ...string) *window {
	p.t.Helper()
	keyboard, terminal := openTerminal(p.t)
	w := &window{t: p.t, cmd: p.command(args...), keyboard: keyboard, terminal: terminal}
	w.found, _ = term.GetState(int(terminal.Fd()))
	w.cmd.Stdin, w.cmd.Stdout, w.cmd.Stderr = terminal, terminal, terminal
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := w.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() { _, _ = io.Copy(&w.shown, keyboard) }()
	return w
}

func (w *window) typeAndSee(keys, want string) {
	w.t.Helper()
	_, _ = w.keyboard.WriteString(keys)
	w.shown.await(w.t, want)
}

func TestEveryWayToAttach(t *testing.T) {
	whole := newProject(t)
	unlisted := newServer(t, says("reached"))
	for _, args := range [][]string{{"create"}, {"open"}, {"shell"}, {"exec", "--", "bash"}} {
		t.Run(args[0], func(t *testing.T) {
			w := whole.in(t).window(args...)
			cmd, keyboard, typeAndSee := w.cmd, w.keyboard, w.typeAndSee
			typeAndSee("", "agent@")
			typeAndSee("stty size\r", "40 120")
			_ = pty.Setsize(keyboard, &pty.Winsize{Rows: 50, Cols: 160})
			typeAndSee("while [ $(stty size | cut -c1) = 4 ]; do :; done; stty size\r", "50 160")
			typeAndSee("sh -c 'echo a$((1+1)); exec sleep 3600'\r", "a2")
			typeAndSee("\x03", "^C")
			typeAndSee("echo status $?\r", "status 130")
			typeAndSee("curl -s "+unlisted.guestURL()+" >/dev/null; exit 7\r", "agentbox allow "+unlisted.rule())
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
				t.Errorf("it ended with %s", cmd.ProcessState)
			}
			if after, _ := term.GetState(int(w.terminal.Fd())); *after != *w.found {
				t.Error("the terminal was left raw")
			}
		})
	}
}

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = terminal.Close(), keyboard.Close() })
	if err := pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
		t.Fatal(err)
	}
	return keyboard, terminal
}
