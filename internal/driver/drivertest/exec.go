package drivertest

import (
	"bytes"
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"agentbox/internal/driver"
)

func (c contract) output(t *testing.T, command driver.Command) string {
	t.Helper()
	var stdout strings.Builder
	command.Stdout = &stdout
	must(t, driver.Guest{Executor: c, Name: name}.Run(t.Context(), command))
	return stdout.String()
}

func (c contract) arguments(t *testing.T) {
	words := []string{"", "two words", "$HOME", "`id`", "'\"\\", "*", "-d", "--", ":colon", "line\nbreak", "ü", ""}
	got := c.output(t, driver.Command{Args: append([]string{"printf", `%s\0`}, words...)})
	if want := strings.Join(words, "\x00") + "\x00"; got != want {
		t.Errorf("the program got %q, want %q", got, want)
	}
	// 1 and 125 are also how sbx reports its own failures.
	for _, want := range []int{0, 1, 7, 125} {
		if status, _ := c.sh(t, `exit "$1"`, strconv.Itoa(want)); status != want {
			t.Errorf("status %d, want %d", status, want)
		}
	}
	for _, command := range []driver.Command{{Args: []string{"no-such-program"}}, {Args: []string{"true"}, Dir: "/no/such/folder"}} {
		if status, err := c.Exec(t.Context(), name, command); status == 0 && err == nil {
			t.Errorf("%+v succeeded", command)
		}
	}
}

func (c contract) identity(t *testing.T) {
	const script = `echo "$(id -u) $HOME $PWD $GIVEN"`
	if got := c.output(t, driver.Command{Args: []string{"sh", "-c", script}, Env: []string{"GIVEN=a=b, c"}}); got != "1000 /home/agent /home/agent a=b, c\n" {
		t.Errorf("as agent: %q", got)
	}
	if got := c.output(t, driver.Command{Args: []string{"sh", "-c", script}, Root: true, Dir: "/etc"}); got != "0 /root /etc \n" {
		t.Errorf("as root: %q", got)
	}
	const fromHost = "GIT_CONFIG_GLOBAL" // set by gittest.Main
	if got := c.output(t, driver.Command{Args: []string{"env"}}); os.Getenv(fromHost) == "" || strings.Contains(got, fromHost) {
		t.Errorf("%s must be set on the host and not in the guest, which has:\n%s", fromHost, got)
	}
}

func (c contract) streams(t *testing.T) {
	sent := make([]byte, 1<<20)
	for i := range sent {
		sent[i] = byte(i * i >> 3)
	}
	var stdout, stderr bytes.Buffer
	status, err := c.Exec(t.Context(), name, driver.Command{
		Args: []string{"sh", "-c", "cat && echo done >&2"}, Stdin: bytes.NewReader(sent), Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil || status != 0 || !bytes.Equal(stdout.Bytes(), sent) || stderr.String() != "done\n" {
		t.Errorf("cat: status %d, %v, %d of %d bytes, and %q", status, err, stdout.Len(), len(sent), &stderr)
	}
	if got := c.output(t, driver.Command{Args: []string{"cat"}}); got != "" {
		t.Errorf("with no input, cat read %q", got)
	}
	open, input := io.Pipe()
	defer input.Close()
	if got := c.output(t, driver.Command{Args: []string{"echo", "ended"}, Stdin: open}); got != "ended\n" {
		t.Errorf("with its input still open, echo wrote %q", got)
	}
}

func (c contract) terminal(t *testing.T) {
	user, terminal, err := pty.Open()
	must(t, err)
	defer user.Close()
	must(t, pty.Setsize(user, &pty.Winsize{Rows: 33, Cols: 111}))
	status, err := c.Exec(t.Context(), name, driver.Command{
		Args: []string{"sh", "-c", "stty size && exit 3"}, Stdin: terminal, Stdout: terminal, Stderr: terminal, Terminal: terminal,
	})
	must(t, err)
	_, err = terminal.WriteString("end of session")
	must(t, err)
	var shown []byte
	for buffer := make([]byte, 256); !bytes.Contains(shown, []byte("end of session")); {
		n, err := user.Read(buffer)
		must(t, err)
		shown = append(shown, buffer[:n]...)
	}
	must(t, terminal.Close())
	if status != 3 || !bytes.HasPrefix(shown, []byte("33 111\r")) {
		t.Errorf("status %d, and the terminal shows %q", status, shown)
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func (c contract) cancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	status, err := c.Exec(ctx, name, driver.Command{
		Args: []string{"sh", "-c", `trap '' HUP TERM; flock /tmp/contract.lock sh -c 'echo started && exec sleep 1000'`}, Stdout: onWrite(cancel),
	})
	if err == nil {
		t.Fatalf("status %d, want an error", status)
	}
	eventually(t, "the cancelled program has ended", func() bool {
		status, _ := c.sh(t, "flock --nonblock /tmp/contract.lock true")
		return status == 0
	})
}
