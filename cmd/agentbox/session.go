package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/sandbox"
)

func loginShell() []string { return []string{"sh", "-c", `exec "${SHELL:-bash}" -l`} }

func (a *app) openCommand() *cobra.Command {
	return a.shellLike("open", "Open the sandbox's default shell, starting the VM if needed", loginShell())
}

func (a *app) shellCommand() *cobra.Command {
	return a.shellLike("shell", "Open Bash in the sandbox, starting the VM if needed", []string{"bash", "-l"})
}

func (a *app) shellLike(name, short string, shell []string) *cobra.Command {
	var allowSecrets bool
	command := a.onSandbox(name, short, func(ctx context.Context, s sandbox.Sandbox) error {
		if err := s.Regate(ctx, allowSecrets); err != nil {
			return err
		}
		return a.attach(ctx, s, shell)
	})
	allowSecretsFlag(command, &allowSecrets)
	return command
}

func (a *app) execCommand() *cobra.Command {
	var allowSecrets bool
	command := &cobra.Command{
		Use:   "exec [path] -- CMD [ARG...]",
		Short: "Run a command in the sandbox's clone",
		Long: `Run a command in the sandbox's clone, as the user agent, starting the VM if
needed. No shell reads the arguments. The streams and the exit status pass through.`,
		Example: "  agentbox exec -- make test\n  agentbox exec -- sh -c 'git log | head'",
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash > 1 || dash == len(args) {
				return usagef("put the command after two dashes: agentbox exec [path] -- CMD [ARG...]")
			}
			s, err := a.find(cmd.Context(), optional(args[:dash], 0))
			if err != nil {
				return err
			}
			if err := s.Regate(cmd.Context(), allowSecrets); err != nil {
				return err
			}
			return a.attach(cmd.Context(), s, args[dash:])
		},
	}
	allowSecretsFlag(command, &allowSecrets)
	return command
}

// attach gives the host's streams to a program in the clone.
func (a *app) attach(ctx context.Context, s sandbox.Sandbox, args []string) error {
	command := driver.Command{Args: args, Stdin: a.in, Stdout: a.out, Stderr: a.err}
	if a.interactive() {
		command.Terminal, command.Env = a.in, terminalEnv(os.Getenv)
	}
	began := time.Now()
	status, err := s.Enter(ctx, command)
	if err != nil {
		return err
	}
	if isTerminal(a.err) {
		a.noteDenials(ctx, s, began)
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

// terminalEnv names a terminal type that every guest has a description of.
func terminalEnv(getenv func(string) string) []string {
	kind := getenv("TERM")
	switch kind {
	case "dumb", "linux", "vt100", "xterm", "screen", "screen-256color", "tmux", "tmux-256color":
	default:
		kind = "xterm-256color"
	}
	if depth := getenv("COLORTERM"); depth == "truecolor" || depth == "24bit" {
		return []string{"TERM=" + kind, "COLORTERM=truecolor"}
	}
	return []string{"TERM=" + kind}
}
