package main

import (
	"errors"

	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
)

func (a *app) updateCommand() *cobra.Command {
	var all bool
	var options sandbox.UpdateOptions
	command := &cobra.Command{
		Use:   "update [path]",
		Short: "Replace agentbox's files in the sandbox",
		Long: `Replace the briefing, agentbox's programs and your home files in the sandbox,
which ends running or stopped as it was found. A sandbox of the project's name
that is not registered is adopted.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all && len(args) > 0 {
				return usagef("give a path or --all, not both")
			}
			manager, err := a.manager()
			if err != nil {
				return err
			}
			if all {
				var unprinted error
				err := manager.UpdateAll(cmd.Context(), options, func(name string) { unprinted = a.printf("Updated %s.", name) })
				return errors.Join(err, unprinted)
			}
			s, err := manager.FindOrAdopt(cmd.Context(), optional(args, 0))
			if err != nil {
				return err
			}
			if err := s.Update(cmd.Context(), options); err != nil {
				return err
			}
			return a.printf("Updated %s.", s.Name)
		},
	}
	command.Flags().BoolVar(&all, "all", false, "every registered sandbox")
	command.Flags().BoolVar(&options.Agents, "agents", false, "replace Claude Code and Codex too, at the versions in the config")
	allowSecretsFlag(command, &options.AllowSecrets)
	command.Example = "  agentbox update\n  agentbox update --all --agents"
	return command
}

func (a *app) forgetCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "forget <name>", Short: "Drop an ownership record, and keep the sandbox", Args: cobra.ExactArgs(1),
		Example: "  agentbox forget shop-agent",
		RunE: func(cmd *cobra.Command, args []string) error {
			manager, err := a.manager()
			if err != nil {
				return err
			}
			if err := manager.Forget(cmd.Context(), args[0], force); err != nil {
				return err
			}
			return a.printf("Forgot %s. The sandbox itself was not touched.", args[0])
		},
	}
	command.Flags().BoolVar(&force, "force", false, "even if its project still exists")
	return command
}
