package sandbox

import (
	"context"
	"fmt"
	"io"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
)

// Enter runs a command in the clone, after the guest has re-asserted its Git
// layout in the same exec. It starts the VM if it must.
func (s Sandbox) Enter(ctx context.Context, command driver.Command) (int, error) {
	return s.EnterAt(ctx, Place{}, command)
}

// Sync makes the host's commits visible in the guest and, with rebase, puts the
// guest's own on top. It returns what the guest said of it, escaped.
func (s Sandbox) Sync(ctx context.Context, rebase bool) (string, error) {
	if err := s.requireRunning(ctx); err != nil {
		return "", err
	}
	if err := s.refill(ctx); err != nil {
		return "", err
	}
	defer activity.Step(ctx, "Syncing "+s.Name)()
	args := []string{guestconf.Binary, "sync"}
	if rebase {
		accepted, err := s.acceptedCommit(ctx)
		if err != nil {
			return "", err
		}
		args = append(args, "--rebase")
		if accepted != "" {
			args = append(args, "--accepted", accepted)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.manager.Config.FetchTimeout)
	defer cancel()
	var said, complained safetext.Tail
	status, err := s.Guest().Exec(ctx, driver.Command{Args: args, Stdout: &said, Stderr: &complained})
	if err == nil && status != 0 {
		err = fmt.Errorf("the sync failed in the sandbox: %s", complained.String())
	}
	return said.String(), err
}

// acceptedCommit is the last commit of the guest's branch that the host has taken.
func (s Sandbox) acceptedCommit(ctx context.Context) (string, error) {
	if _, err := s.Fetch(ctx); err != nil {
		return "", err
	}
	report, err := s.report(ctx)
	if err != nil || report.Branch == "" {
		return "", err
	}
	return s.Review().Accepted(ctx, report.Branch)
}

const reportLimit = 2 * time.Minute

// report asks the running guest what its clone holds.
func (s Sandbox) report(ctx context.Context) (guestconf.Report, error) {
	defer activity.Step(ctx, "Looking for uncommitted work in "+s.Name)()
	return askTool(ctx, s, "report", reportLimit, guestconf.DecodeReport)
}

// askTool has decode read, and bound, what a command of agentbox-guest prints.
func askTool[T any](ctx context.Context, s Sandbox, command string, limit time.Duration, decode func(io.Reader) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output, input := io.Pipe()
	defer output.Close()
	go func() {
		input.CloseWithError(s.Guest().Run(ctx, driver.Command{Args: []string{guestconf.Binary, command}, Stdout: input}))
	}()
	return decode(output)
}
