//go:build e2e

package e2e

import (
	"io"
	"os"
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

func TestEveryWayToAttach(t *testing.T) {
	whole := newProject(t)
	unlisted := newServer(t, says("reached"))
	for _, args := range [][]string{{"create"}, {"open"}, {"shell"}, {"exec", "--", "bash"}} {
		t.Run(args[0], func(t *testing.T) {
			keyboard, terminal := openTerminal(t)
			before, _ := term.GetState(int(terminal.Fd()))
			cmd := whole.in(t).command(args...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var shown screen
			go func() { _, _ = io.Copy(&shown, keyboard) }()
			typeAndSee := func(keys, want string) {
				t.Helper()
				_, _ = keyboard.WriteString(keys)
				shown.await(t, want)
			}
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
			if after, _ := term.GetState(int(terminal.Fd())); *after != *before {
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
