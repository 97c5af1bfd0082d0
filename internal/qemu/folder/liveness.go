package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrClaimed says that the machine has a supervisor already.
var ErrClaimed = errors.New("the sandbox has a supervisor already")

// Claim makes this process the machine's supervisor until the file is closed.
// It is a POSIX lock, because the kernel names the holder of those.
func (f Folder) Claim() (*os.File, error) {
	file, err := os.OpenFile(f.path("supervisor.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return nil, ErrClaimed
	}
	return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
}

// Supervised reports whether a supervisor holds the machine.
func (f Folder) Supervised() (bool, error) {
	held, _, err := f.holder()
	return held, err
}

func (f Folder) holder() (held bool, pid int, err error) {
	file, err := os.Open(f.path("supervisor.lock"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, 0, nil
	}
	if err != nil {
		return false, 0, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, 0, fmt.Errorf("test the lock %s: %w", file.Name(), err)
	}
	return lock.Type != unix.F_UNLCK, int(lock.Pid), nil
}

// Signal signals the supervisor, if there is one, and never another process.
func (f Folder) Signal(signal os.Signal) error {
	held, pid, err := f.holder()
	if err != nil || !held {
		return err
	}
	if pid <= 0 {
		return errors.New("the sandbox was started in another container; stop it from there")
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	// The handle now pins one process. It is ours if the number still holds the lock.
	if held, again, err := f.holder(); err != nil || !held || again != pid {
		return err
	}
	if err := process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// HoldDisk waits until no QEMU uses the disk. QEMU inherits the returned file,
// so the lock outlasts a killed supervisor for as long as its QEMU does.
func (f Folder) HoldDisk(ctx context.Context) (*os.File, error) {
	file, err := os.OpenFile(f.path("disk.lock"), os.O_RDONLY|os.O_CREATE, 0o400)
	if err != nil {
		return nil, err
	}
	err = Await(ctx, func() (bool, error) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("wait for the last QEMU to let go of the disk: %w", err)
	}
	return file, nil
}

// Await polls until done says so, fails, or ctx ends.
func Await(ctx context.Context, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
