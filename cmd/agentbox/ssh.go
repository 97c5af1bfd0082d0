package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
)

func (a *app) sshConfigCommand() *cobra.Command {
	command := a.onSandbox("ssh-config", "Print a Host block with which ssh and editors reach the sandbox", func(ctx context.Context, s sandbox.Sandbox) error {
		block, err := s.SSHConfig(ctx)
		if err != nil {
			return err
		}
		a.notef("warning: a remote editor, such as VS Code's Remote-SSH, can let the guest run code on this machine; plain ssh, scp and sftp are safer")
		return a.printf("%s", strings.TrimSuffix(block, "\n"))
	})
	command.Example = "  agentbox ssh-config > ~/.ssh/shop-agent.conf\n  ssh -F ~/.ssh/shop-agent.conf shop-agent.agentbox"
	return command
}

func (a *app) sshStdioCommand() *cobra.Command {
	command := a.onManager(sandbox.SSHCommand, "", cobra.ExactArgs(1), func(ctx context.Context, manager *sandbox.Manager, args []string) error {
		// ssh hangs up on this command when it is done.
		if err := manager.ServeSSH(ctx, args[0], a.in, a.out); ctx.Err() == nil {
			return err
		}
		return nil
	})
	command.Hidden = true
	return command
}
