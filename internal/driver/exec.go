package driver

import (
	"context"
	"fmt"
	"io"
	"os"

	"agentbox/internal/activity"
	"agentbox/internal/safetext"
)

// Executor runs programs in a running machine.
type Executor interface {
	// Exec returns the program's exit status; an error means that the status
	// is unknown. It returns when the program ends, even if Stdin is still open.
	// When ctx ends, the program gets a signal, and a few seconds later it is killed.
	Exec(ctx context.Context, name string, command Command) (int, error)
}

// Command is a program and its streams. No shell reads Args, and no host
// variable is passed but those in Env.
type Command struct {
	Args   []string
	Dir    string   // the user's home if empty
	Env    []string // NAME=VALUE
	Root   bool     // run as root rather than as "agent"
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Terminal, if set, is the host terminal that Stdin reads. The program gets
	// a terminal of its own, which follows this one's size.
	Terminal *os.File
}

// Guest is one running machine, as a place to run programs.
type Guest struct {
	Executor Executor
	Name     string
}

// Exec runs a command in the guest. See Executor.
func (g Guest) Exec(ctx context.Context, command Command) (int, error) {
	activity.InGuest(ctx, g.Name, command.Args)
	return g.Executor.Exec(ctx, g.Name, command)
}

// Run runs a command that must succeed. The error holds the end of its
// standard error, escaped.
func (g Guest) Run(ctx context.Context, command Command) error {
	var stderr safetext.Tail
	command.Stderr = &stderr
	status, err := g.Exec(ctx, command)
	if err == nil && status != 0 {
		return fmt.Errorf("%s ended with status %d in the sandbox: %s", command.Args[0], status, stderr.String())
	}
	return err
}
