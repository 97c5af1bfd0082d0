// Package terminals keeps a guest's shells alive between terminals, and knows which
// agents run there. It uses dtach, which passes every byte through, so that
// scrolling, selecting and the agents' keys stay the terminal's own.
package terminals

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Keeper holds sessions in a folder. Nothing in it outlasts its process.
type Keeper struct{ Dir string }

// sessionVariable tells a session's programs its number.
const sessionVariable = "AGENTBOX_SESSION"

// The files in a session's folder.
const (
	socketFile = "socket"
	branchFile = "branch"
	pidFile    = "pid"
	statusFile = "status"
)

// holder runs a session's program, whose status dtach would drop.
const holder = `echo $$ >"$0/` + pidFile + `"; "$@"; echo $? >"$0/` + statusFile + `"`

func (k Keeper) folder(id int) string { return filepath.Join(k.Dir, strconv.Itoa(id)) }

// Alive reports whether a session can be attached to.
func (k Keeper) Alive(ctx context.Context, id int) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(k.folder(id), socketFile))
	return err == nil && conn.Close() == nil
}

// Start begins a session on this terminal, and returns its program's status.
func (k Keeper) Start(id int, branch string, argv []string) (int, error) {
	folder := k.folder(id)
	err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, branchFile), []byte(branch), 0o600))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	return k.dtach("-c", id, slices.Concat([]string{"sh", "-c", holder, folder}, argv))
}

// ErrNotStarted is matched when a session's files cannot be written, as on a full disk.
var ErrNotStarted = errors.New("this shell will end with its terminal")

// Attach joins this terminal to a session, and returns its program's status.
func (k Keeper) Attach(id int) (int, error) {
	defer provokeRedraw()()
	return k.dtach("-a", id, nil)
}

func (k Keeper) dtach(mode string, id int, argv []string) (int, error) {
	// No key detaches or suspends: each belongs to the program.
	cmd := exec.Command("dtach", slices.Concat([]string{mode, filepath.Join(k.folder(id), socketFile), "-E", "-z", "-r", "winch"}, argv)...)
	cmd.Env = append(os.Environ(), sessionVariable+"="+strconv.Itoa(id))
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGHUP}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	err = errors.Join(copyWithoutRemarks(os.Stdout, output), output.Close(), cmd.Wait())
	status, unknown := readNumber(filepath.Join(k.folder(id), statusFile))
	if unknown != nil {
		return 0, errors.Join(fmt.Errorf("session %d ended without a status", id), err)
	}
	return status, nil
}

// copyWithoutRemarks drops dtach's own output. It starts by clearing the screen,
// where the host's warnings are, and ends with a farewell on the last row.
func copyWithoutRemarks(to io.Writer, from io.Reader) error {
	clearing, farewell := []byte("\x1b[H\x1b[J"), []byte("\x1b[999H\r\n[EOF - dtach terminating]\r\n")
	// Each remark is one write, which a read of the pipe's whole capacity does not split.
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := to.Write(bytes.ReplaceAll(bytes.TrimPrefix(buffer[:n], clearing), farewell, nil)); err != nil {
			return err
		}
		clearing = nil
	}
}

// provokeRedraw narrows the terminal for a moment. dtach keeps no picture of the
// screen, and programs draw theirs again only when the size really changes.
func provokeRedraw() (undo func()) {
	size, err := unix.IoctlGetWinsize(unix.Stdin, unix.TIOCGWINSZ)
	if err != nil || size.Col < 2 {
		return func() {}
	}
	narrow := *size
	narrow.Col--
	_ = unix.IoctlSetWinsize(unix.Stdin, unix.TIOCSWINSZ, &narrow)
	undo = func() {
		// The user may have resized it meanwhile.
		if now, err := unix.IoctlGetWinsize(unix.Stdin, unix.TIOCGWINSZ); err == nil && *now == narrow {
			_ = unix.IoctlSetWinsize(unix.Stdin, unix.TIOCSWINSZ, size)
		}
	}
	timer := time.AfterFunc(time.Second, undo)
	return func() {
		if timer.Stop() {
			undo()
		}
	}
}

func readNumber(path string) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}
