package sbx

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// Start starts the sandbox and keeps it up until it is stopped. Left alone, sbx
// stops one 30 seconds after its last session. It is safe to repeat.
func (s Sandbox) Start(ctx context.Context) error {
	version, err := s.client.Version(ctx)
	if err != nil {
		return err
	}
	// There is no `sbx start`, and `sbx run` could create what is missing.
	if err := s.do(ctx, "exec", s.name, "true"); err != nil {
		return err
	}
	if version.from(47, 0) {
		return s.do(ctx, "run", "-d", "--name", s.name)
	}
	return s.holdSession(ctx)
}

// holdSession leaves an sbx client behind, whose session ends with the VM. The
// lock in the guest makes a second one end at once.
func (s Sandbox) holdSession(ctx context.Context) error {
	const script = `echo held; exec flock --nonblock /tmp/.agentbox-awake sleep infinity`
	cmd := s.client.command(context.WithoutCancel(ctx), []string{"exec", s.name, "sh", "-c", script})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("run sbx exec: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.client.timeout(), stuck("exec", s.client.timeout()))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	defer func() { go func() { _ = cmd.Wait() }() }()
	// Without this wait, the exec could come after a stop and undo it.
	for lines := bufio.NewScanner(io.LimitReader(output, 1<<16)); lines.Scan(); {
		if lines.Text() == "held" {
			return nil
		}
	}
	_ = cmd.Process.Kill()
	return errors.Join(fmt.Errorf("sbx opened no session to keep %s up", s.name), context.Cause(ctx))
}
