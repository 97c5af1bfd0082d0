// Package activity lets a command's user watch what it does: the programs that
// it runs, and the steps that keep it waiting. Without a Watcher it does nothing.
package activity

import (
	"context"
	"time"
)

// patience is how long a step may take unannounced.
const patience = time.Second

// Watcher is told of the work done under its context. Either field may be nil.
type Watcher struct {
	// Command is a program about to run. Machine is empty for the host.
	Command func(machine string, args []string)
	// Slow is a step that has lasted a second and goes on.
	Slow func(step string)
}

type key struct{}

// Watch returns a context that reports to the watcher.
func Watch(ctx context.Context, watcher Watcher) context.Context {
	return context.WithValue(ctx, key{}, watcher)
}

func watcher(ctx context.Context) Watcher {
	found, _ := ctx.Value(key{}).(Watcher)
	return found
}

// OnHost reports a program of the host.
func OnHost(ctx context.Context, args []string) { InGuest(ctx, "", args) }

// InGuest reports a program in a machine.
func InGuest(ctx context.Context, machine string, args []string) {
	if report := watcher(ctx).Command; report != nil {
		report(machine, args)
	}
}

// Step begins work that prints nothing by itself. Call done when it ends.
func Step(ctx context.Context, step string) (done func()) {
	report := watcher(ctx).Slow
	if report == nil {
		return func() {}
	}
	timer := time.AfterFunc(patience, func() { report(step) })
	return func() { timer.Stop() }
}
