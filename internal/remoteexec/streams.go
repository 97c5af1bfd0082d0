package remoteexec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// streams are a program's standard streams: three pipes, or one terminal.
type streams struct {
	input    *os.File
	outputs  []*os.File
	child    []*os.File
	terminal bool
}

func openStreams(terminal *size, owner *syscall.Credential) (*streams, error) {
	s := &streams{terminal: terminal != nil}
	open := s.openPipes
	if s.terminal {
		open = func() error { return s.openTerminal(*terminal) }
	}
	err := open()
	// The program must own them to reopen them as /dev/stdout or /dev/tty.
	for _, file := range s.child {
		if err == nil && owner != nil {
			err = file.Chown(int(owner.Uid), -1)
		}
	}
	if err != nil {
		s.closeChildEnds()
		s.close()
		return nil, fmt.Errorf("open the command's streams: %w", err)
	}
	return s, nil
}

func (s *streams) openPipes() error {
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	s.input, s.child = write, append(s.child, read)
	for range 2 {
		if read, write, err = os.Pipe(); err != nil {
			return err
		}
		s.outputs, s.child = append(s.outputs, read), append(s.child, write)
	}
	return nil
}

func (s *streams) openTerminal(initial size) error {
	blocking, child, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	s.child = []*os.File{child, child, child}
	// Only a descriptor that is non-blocking from the start takes deadlines.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true)
	s.input = os.NewFile(uintptr(fd), "terminal")
	s.outputs = []*os.File{s.input}
	s.resize(initial)
	return err
}

func (s *streams) childDescriptors() []uintptr {
	return []uintptr{s.child[0].Fd(), s.child[1].Fd(), s.child[2].Fd()}
}

func (s *streams) resize(to size) {
	withDescriptor(s.input, func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: to.Rows, Col: to.Columns})
	})
}

func (s *streams) endInput() {
	if !s.terminal {
		_ = s.input.Close()
	}
}

// finishOutputs makes each forward return once it has sent what is waiting,
// since a background process may hold the stream open for ever.
func (s *streams) finishOutputs() {
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Now())
	}
}

func (s *streams) closeChildEnds() { closeAll(s.child) }

func (s *streams) close() { closeAll(append(slices.Clone(s.outputs), s.input)) }

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func forward(to io.Writer, output *os.File) {
	if _, err := io.Copy(to, struct{ io.Reader }{output}); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	const largestPipe = 1 << 20
	buffer := make([]byte, 16<<10)
	for sent := 0; sent < largestPipe; {
		n := 0
		withDescriptor(output, func(fd int) { n, _ = unix.Read(fd, buffer) })
		if n <= 0 {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
		sent += n
	}
}

// withDescriptor avoids File.Fd, which would make the file blocking.
func withDescriptor(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
