package remoteexec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"agentbox/internal/assert"
	"agentbox/internal/driver"
)

// serve returns a connection to a server, and a channel that closes when the server is done.
func serve(t *testing.T, reaper *Reaper) (net.Conn, <-chan struct{}) {
	t.Helper()
	client, server := net.Pipe()
	home := t.TempDir()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = Server{Reaper: reaper, Account: func(bool) Account {
			return Account{Home: home, Env: []string{"PATH=/usr/bin:/bin", "COLOUR=red"}}
		}}.Serve(server)
	}()
	return client, done
}

// The reaper waits for every child of the process, so one test owns it.
func TestRun(t *testing.T) {
	reaper := NewReaper(t.Context())
	t.Setenv("HOST_SECRET", "leaked")
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	neverEnds, _ := io.Pipe()
	defer neverEnds.Close()
	script := func(text string) []string { return []string{"sh", "-c", text} }

	for _, test := range []struct {
		name           string
		command        driver.Command
		status         int
		stdout, stderr string
	}{
		{"streams stay apart", driver.Command{Args: script("echo out; echo err >&2; exit 7")}, 7, "out\n", "err\n"},
		{"a signal", driver.Command{Args: script("kill -9 $$")}, 137, "", ""},
		{"arguments stay text", driver.Command{Args: []string{"printf", "[%s]", "", "$(id) *", "\xff\n"}}, 0, "[][$(id) *][\xff\n]", ""},
		{"only named variables", driver.Command{Args: script("echo $COLOUR$HOST_SECRET"), Env: []string{"COLOUR=blue"}}, 0, "blue\n", ""},
		{"more than a window", driver.Command{Args: []string{"cat"}, Stdin: bytes.NewReader(noise)}, 0, string(noise), ""},
		{"input that stays open", driver.Command{Args: []string{"true"}, Stdin: neverEnds}, 0, "", ""},
		{"a job in the background", driver.Command{Args: script("exec 3<&0; cat <&3 & echo left"), Stdin: neverEnds}, 0, "left\n", ""},
		{"no such program", driver.Command{Args: []string{"/no/such"}, Dir: "/"}, 127, "", "agentbox: run /no/such in /: no such file or directory\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			conn, _ := serve(t, reaper)
			var stdout, stderr strings.Builder
			test.command.Stdout, test.command.Stderr = &stdout, &stderr
			status, err := Run(t.Context(), conn, test.command)
			if err != nil || status != test.status || stdout.String() != test.stdout || stderr.String() != test.stderr {
				t.Errorf("got %d, %v, stdout %.80q, stderr %q", status, err, stdout.String(), stderr.String())
			}
		})
	}

	t.Run("a program ends with its client", func(t *testing.T) {
		conn, served := serve(t, reaper)
		ctx, cancel := context.WithCancel(t.Context())
		output, input := io.Pipe()
		go func() {
			_, _ = output.Read(make([]byte, 10))
			cancel()
		}()
		_, err := Run(ctx, conn, driver.Command{Args: script("echo up; sleep 3600"), Stdout: input})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-served
	})

	t.Run("a lost connection is no status", func(t *testing.T) {
		client, server := net.Pipe()
		_ = server.Close()
		if status, err := Run(t.Context(), client, driver.Command{Args: []string{"true"}}); !errors.Is(err, ErrLost) {
			t.Errorf("got status %d and %v", status, err)
		}
	})

	t.Run("a connection is lost in mid-output", func(t *testing.T) {
		conn, served := serve(t, reaper)
		output, input := io.Pipe()
		go func() {
			_, _ = output.Read(make([]byte, 10))
			_ = conn.Close()
		}()
		if _, err := Run(t.Context(), conn, driver.Command{Args: script("echo up; sleep 3600"), Stdout: input}); !errors.Is(err, ErrLost) {
			t.Errorf("got %v", err)
		}
		<-served
	})

	t.Run("a full disk on the host is no lost connection", func(t *testing.T) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		assert.NoError(t, err)
		defer full.Close()
		conn, served := serve(t, reaper)
		_, err = Run(t.Context(), conn, driver.Command{Args: script("echo up; sleep 3600"), Stdout: full})
		if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrLost) {
			t.Errorf("got %v", err)
		}
		<-served
	})

	t.Run("a terminal that has gone ends the program", func(t *testing.T) {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		output, input := io.Pipe()
		go func() {
			_, _ = bufio.NewReader(output).ReadString('\n')
			_ = keyboard.Close()
		}()
		conn, served := serve(t, reaper)
		if status, err := Run(t.Context(), conn, driver.Command{Args: script("echo up; sleep 30"), Stdin: terminal, Stdout: input, Terminal: terminal}); err == nil {
			t.Errorf("it went on, to status %d", status)
		}
		<-served
	})

	t.Run("a terminal has the size of the host's, which is restored", func(t *testing.T) {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		defer keyboard.Close()
		defer terminal.Close()
		if err := pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: 97}); err != nil {
			t.Fatal(err)
		}
		before, _ := term.GetState(int(terminal.Fd()))
		conn, _ := serve(t, reaper)
		status, err := Run(t.Context(), conn, driver.Command{Args: []string{"stty", "size"}, Stdout: terminal, Terminal: terminal})
		if err != nil || status != 0 {
			t.Fatal(status, err)
		}
		if line, _ := bufio.NewReader(keyboard).ReadString('\n'); line != "31 97\r\n" {
			t.Errorf("got %q", line)
		}
		if after, _ := term.GetState(int(terminal.Fd())); *after != *before {
			t.Error("the terminal was left raw")
		}
	})
}
