// Package sbxdriver is the backend that runs sandboxes on Docker Sandboxes, and
// closes what that leaves open.
package sbxdriver

import (
	"context"
	"fmt"
	"io"
	"slices"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/driver"
	"agentbox/sbx"
)

// Driver implements driver.Driver.
type Driver struct {
	Client *sbx.Client
	Dirs   dirs.Dirs
	// Notes takes warnings.
	Notes io.Writer
}

// Name implements driver.Driver.
func (Driver) Name() string { return string(config.BackendSbx) }

// Capabilities implements driver.Driver.
func (Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{LiveMount: true, OwnsHostRemote: true, HostURL: sbx.SourceMount, HostAlias: "host.docker.internal"}
}

func (d Driver) warnf(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Notes, "warning: "+format+"\n", args...)
}

// Exec implements driver.Executor.
func (d Driver) Exec(ctx context.Context, name string, command driver.Command) (int, error) {
	// A damaged record must not keep work from being fetched. Admit reports it.
	remembered, _ := d.read(name)
	return d.Client.Sandbox(name).Exec(ctx, sbx.Command{
		Args: command.Args, Dir: command.Dir, Env: slices.Concat(remembered.placeholders(), command.Env), Root: command.Root,
		Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr, Terminal: command.Terminal,
	})
}

func (d Driver) guest(name string) driver.Guest { return driver.Guest{Executor: d, Name: name} }
