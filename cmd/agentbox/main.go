// Command agentbox gives each Git project a microVM for coding agents.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agentbox/internal/activity"
	"agentbox/internal/interrupt"
	"agentbox/internal/safetext"
)

// The exit statuses, besides 0 and a guest program's own.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitStatus ends the program with a status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// statusOf passes on a guest program's status. One that no process can have must not pass for success.
func statusOf(status int) error {
	switch {
	case status == 0:
		return nil
	case status < 0 || status > 255:
		return exitStatus(exitFailure)
	}
	return exitStatus(status)
}

// usageError is a command line that cannot be right.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := interrupt.Context(context.Background())
	defer stop()

	a := &app{streams: streams{in: os.Stdin, out: os.Stdout, err: os.Stderr}}
	parsed := false
	root := a.rootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		cmd.SetContext(activity.Watch(cmd.Context(), a.watcher()))
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if ctx.Err() != nil {
		a.notef("agentbox: interrupted")
		return exitInterrupted
	}
	a.notef("agentbox: %s", safetext.Block(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused || !parsed {
		a.notef("See: %s --help", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}
