package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/sandbox"
)

func loginShell() []string { return []string{"sh", "-c", `exec "${SHELL:-bash}" -l`} }

func (a *app) openCommand() *cobra.Command {
	place := &sandbox.Place{Resume: true}
	command := a.shellLike("open", "Open a shell in the sandbox, or return to one that lost its terminal", place, loginShell())
	command.Long = `Open the sandbox's default shell, starting the VM if needed. The shell and its
agent live on when the terminal closes, and the next open returns to them.`
	command.Example = "  agentbox open\n  agentbox open --branch fix-login\n  agentbox open --session 2"
	command.Flags().IntVar(&place.Session, "session", 0, "join the session with this `NUMBER`, even if another terminal has it")
	command.MarkFlagsMutuallyExclusive("branch", "session")
	command.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("session") && (place.Session < 1 || !a.interactive()) {
			return usagef("--session needs a terminal, and a number that agentbox status lists")
		}
		return nil
	}
	return command
}

func (a *app) shellCommand() *cobra.Command {
	command := a.shellLike("shell", "Open a new Bash in the sandbox, starting the VM if needed", new(sandbox.Place), []string{"bash", "-l"})
	command.Example = "  agentbox shell\n  agentbox shell --branch fix-login"
	return command
}

func (a *app) shellLike(name, short string, place *sandbox.Place, shell []string) *cobra.Command {
	var allowSecrets bool
	command := a.onSandbox(name, short, func(ctx context.Context, s sandbox.Sandbox) error {
		if err := s.Regate(ctx, allowSecrets); err != nil {
			return err
		}
		place.Keep = a.interactive()
		return a.attach(ctx, s, *place, shell)
	})
	allowSecretsFlag(command, &allowSecrets)
	branchFlag(command, &place.Branch)
	return command
}

func branchFlag(command *cobra.Command, value *string) {
	command.Flags().Func("branch", "work in the worktree of `BRANCH`, making both if needed", func(branch string) error {
		// A script's unset variable must not put it in the clone.
		if *value = branch; branch == "" {
			return errors.New("name a branch")
		}
		return nil
	})
}

func (a *app) execCommand() *cobra.Command {
	var allowSecrets bool
	var place sandbox.Place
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
			return a.attach(cmd.Context(), s, place, args[dash:])
		},
	}
	branchFlag(command, &place.Branch)
	allowSecretsFlag(command, &allowSecrets)
	return command
}

// attach gives the host's streams to a program in the clone.
func (a *app) attach(ctx context.Context, s sandbox.Sandbox, place sandbox.Place, args []string) error {
	began := time.Now()
	status, err := s.EnterAt(ctx, place, a.onOwnStreams(driver.Command{Args: args}))
	if err != nil {
		return err
	}
	if isTerminal(a.err) {
		a.noteDenials(ctx, s, began)
	}
	return statusOf(status)
}

func (a *app) onOwnStreams(command driver.Command) driver.Command {
	command.Stdin, command.Stdout, command.Stderr = a.in, a.out, a.err
	if a.interactive() {
		command.Terminal, command.Env = a.in, terminalEnv(os.Getenv)
	}
	return command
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
