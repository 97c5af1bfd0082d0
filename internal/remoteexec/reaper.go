package remoteexec

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Reaper starts processes and collects every child that ends, orphans too, as
// process 1 must. Nothing else in the process may wait for children.
type Reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- uint8
}

// NewReaper collects children until ctx ends.
func NewReaper(ctx context.Context) *Reaper {
	r := &Reaper{waiting: map[int]chan<- uint8{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		defer signal.Stop(ended)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ended:
				r.collect()
			}
		}
	}()
	return r
}

func (r *Reaper) collect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if waiter, ok := r.waiting[pid]; ok {
			delete(r.waiting, pid)
			waiter <- shellStatus(status)
		}
	}
}

func shellStatus(status syscall.WaitStatus) uint8 {
	if status.Signaled() {
		return 128 + uint8(status.Signal())
	}
	return uint8(status.ExitStatus())
}

func (r *Reaper) start(path string, args []string, attr *syscall.ProcAttr) (pid int, status <-chan uint8, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pid, err = syscall.ForkExec(path, args, attr); err != nil {
		return 0, nil, err
	}
	waiter := make(chan uint8, 1)
	r.waiting[pid] = waiter
	return pid, waiter, nil
}
