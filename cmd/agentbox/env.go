package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/guestenv"
	"agentbox/internal/sandbox"
)

func (a *app) envCommand() *cobra.Command {
	return family("env", "Give this sandbox variables, which the agent can read", a.envSetCommand(), a.envRemoveCommand(), a.envListCommand())
}

// No message of env repeats an argument, which may be a value in the wrong place.
func (a *app) envSetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set NAME[=VALUE]... [path]",
		Short: "Set a variable for new shells, commands, setup scripts and servers",
		Long: `Set a variable for whatever starts in the sandbox from now on. The agent can read
the value. After a lone NAME the value is read from standard input, or asked for,
which keeps it out of your shell's history.`,
		Example: "  agentbox env set NPM_TOKEN < token.txt\n  agentbox env set RAILS_ENV=test TZ=UTC",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var path string
			if last := len(args) - 1; last > 0 && isFolder(args[last]) {
				args, path = args[:last], args[last]
			}
			variables, err := a.readVariables(cmd.Context(), args)
			if err != nil {
				return err
			}
			s, err := a.find(cmd.Context(), path)
			if err != nil {
				return err
			}
			if err := s.SetVariables(cmd.Context(), variables); err != nil {
				return err
			}
			if variables["ANTHROPIC_API_KEY"]+variables["CLAUDE_CODE_OAUTH_TOKEN"]+variables["OPENAI_API_KEY"]+variables["CODEX_API_KEY"] != "" {
				a.notef("To keep an agent's key out of the sandbox, use agentbox login instead.")
			}
			return a.printf("Set %s for whatever starts in %s from now on. The agent can read the value.", strings.Join(variables.Names(), ", "), s.Name)
		},
	}
}

func (a *app) readVariables(ctx context.Context, args []string) (guestenv.Variables, error) {
	variables := guestenv.Variables{}
	for _, arg := range args {
		name, value, given := strings.Cut(arg, "=")
		if !given && len(args) > 1 {
			return nil, usagef("write NAME=VALUE without spaces around =, or one NAME to be asked for its value; a [path] must be a folder")
		}
		if err := guestenv.CheckName(name); err != nil {
			return nil, usageError{err}
		}
		if !given {
			typed, err := a.hiddenInput(ctx, "Paste the value of "+name)
			if err == nil {
				value, err = unlessInterrupted(ctx, func() (string, error) { return guestenv.ReadValue(typed) })
			}
			if err != nil {
				return nil, err
			}
		}
		variables[name] = value
	}
	return variables, variables.Check()
}

func (a *app) envRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME [path]", Aliases: []string{"unset"}, Short: "Take a variable away", Args: cobra.RangeArgs(1, 2),
		Example: "  agentbox env rm NPM_TOKEN",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := guestenv.CheckName(args[0]); err != nil {
				return usagef("give one of the names that agentbox env ls lists")
			}
			s, err := a.find(cmd.Context(), optional(args, 1))
			if err != nil {
				return err
			}
			if err := s.RemoveVariable(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.printf("Removed %s from %s. Running programs keep it, and the agent may have copied it.", args[0], s.Name)
		},
	}
}

func (a *app) envListCommand() *cobra.Command {
	type variable struct {
		Name string `json:"name"`
	}
	var asJSON bool
	command := a.onSandbox("ls", "List the variables' names, never their values", func(_ context.Context, s sandbox.Sandbox) error {
		names, err := s.VariableNames()
		if err != nil {
			return err
		}
		listed, rows := []variable{}, [][]string{}
		for _, name := range names {
			listed, rows = append(listed, variable{name}), append(rows, []string{name})
		}
		if asJSON {
			return printJSON(a.streams, listed)
		}
		return a.table(rows)
	})
	command.Aliases, command.Example = []string{"list"}, "  agentbox env ls --json"
	jsonFlag(command, &asJSON)
	return command
}
