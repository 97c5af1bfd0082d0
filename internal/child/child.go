// Package child runs programs that must not outlive agentbox.
package child

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"

	"agentbox/internal/activity"
)

// Run runs a command made by exec.CommandContext, away from the terminal. The
// kernel kills it if this process dies. If ctx ends first, that is the error.
func Run(ctx context.Context, command *exec.Cmd) error {
	activity.OnHost(ctx, command.Args)
	// The signal is sent when the starting thread ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
