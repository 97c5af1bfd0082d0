// Package interrupt turns the signals that ask a program to end into a context.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Signals leaves out a hang-up that is ignored: listening for it would undo nohup.
func Signals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// Context ends with the first signal, to start the clean-up. A second one ends the process at once.
func Context(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, Signals()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
