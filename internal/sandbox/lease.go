package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
	"agentbox/registry"
)

// WatchCommand is the hidden command behind WatchThrowaway.
const WatchCommand = "watch-throwaway"

// lease is a process's claim to a throwaway: a held lock, and a pipe to a
// watcher. The kernel ends both with the process, however that ends.
type lease struct {
	unlock func()
	pipe   io.WriteCloser
}

// release tells the watcher that it is not needed.
func (l lease) release() {
	l.unlock()
	_, _ = io.WriteString(l.pipe, "\n")
	_ = l.pipe.Close()
}

func (m *Manager) leasePath(name string) string {
	return filepath.Join(m.Dirs.State, "throwaways", name+".lock")
}

func (m *Manager) takeLease(ctx context.Context, name string) (lease, error) {
	unlock, err := statefile.Lock(ctx, m.leasePath(name), nil)
	if err != nil {
		return lease{}, err
	}
	watcher := exec.Command(m.Self, WatchCommand, name)
	watcher.Dir, watcher.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	pipe, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		unlock()
		return lease{}, collect(fmt.Errorf("start the watcher of %s: %w", name, err), os.Remove(m.leasePath(name)))
	}
	go func() { _ = watcher.Wait() }() // What it fails to discard, the next sweep reports.
	return lease{unlock: unlock, pipe: pipe}, nil
}

// WatchThrowaway waits for the end of the owner's pipe, then discards the
// throwaway if the owner did not get to.
func (m *Manager) WatchThrowaway(ctx context.Context, name string, owner io.Reader) error {
	if err := registry.CheckName(name); err != nil {
		return err
	}
	// Only an owner that lets go in good order writes to the pipe.
	if farewell, err := io.Copy(io.Discard, owner); err != nil || farewell > 0 {
		return err
	}
	unlock, err := statefile.Lock(ctx, m.leasePath(name), nil)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = m.discard(ctx, name)
	return err
}

// SweepThrowaways discards those whose owner and watcher are both gone, as after a power cut.
func (m *Manager) SweepThrowaways(ctx context.Context) error {
	records, failure := m.registry().List()
	for _, record := range records {
		if record.Kind == registry.Throwaway && ctx.Err() == nil {
			failure = collect(failure, m.sweep(ctx, record.Name))
		}
	}
	return failure
}

func (m *Manager) sweep(ctx context.Context, name string) error {
	if err := os.MkdirAll(filepath.Dir(m.leasePath(name)), 0o700); err != nil {
		return err
	}
	lock := flock.New(m.leasePath(name))
	defer lock.Close()
	if abandoned, err := lock.TryLock(); !abandoned {
		return err
	}
	m.notef("Removing %s, which an earlier server left behind...", name)
	rescued, err := m.discard(ctx, name)
	for _, ref := range rescued {
		m.notef("Its commits are saved as %s", safetext.Line(ref))
	}
	return err
}
