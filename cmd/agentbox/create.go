package main

import (
	"github.com/spf13/cobra"

	"agentbox/briefing"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func (a *app) createCommand() *cobra.Command {
	var noOpen, allowSecrets bool
	command := &cobra.Command{
		Use:   "create [path]",
		Short: "Make the project's sandbox and open a shell in it",
		Long: `Make the project's sandbox, with a clone of its commits, and open a shell in it
if this is a terminal. A missing template is built first. Files that look like
secrets stop it.`,
		Args:    cobra.MaximumNArgs(1),
		Example: "  agentbox create\n  agentbox create ~/code/shop --no-open",
		RunE: func(cmd *cobra.Command, args []string) error {
			manager, err := a.manager()
			if err != nil {
				return err
			}
			s, err := manager.Create(cmd.Context(), optional(args, 0), allowSecrets)
			if err != nil {
				return err
			}
			if !s.Fresh {
				a.notef("%s already exists.", s.Name)
			} else if _, err := a.setUp(cmd.Context(), s, "", false); cmd.Context().Err() != nil {
				return err
			} else if err != nil {
				a.notef("warning: %s", safetext.Block(err.Error()))
			}
			if noOpen || !a.interactive() {
				return a.printf("%s is ready. Open it with: agentbox open", s.Name)
			}
			a.notef("%s is ready. Start an agent with claude-agent or codex-agent.", s.Name)
			return a.attach(cmd.Context(), s, sandbox.Place{Keep: true}, loginShell())
		},
	}
	command.Flags().BoolVar(&noOpen, "no-open", false, "do not open a shell")
	allowSecretsFlag(command, &allowSecrets)
	return command
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [path]", Short: "Write " + briefing.ProjectFile + ", the project's instructions for agents", Args: cobra.MaximumNArgs(1),
		Example: "  agentbox init",
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := project.Find(cmd.Context(), optional(args, 0))
			if err != nil {
				return err
			}
			created, err := briefing.CreateProjectFile(found.Dir)
			if err != nil {
				return err
			}
			if !created {
				return a.printf("%s exists already, and was left as it is.", briefing.ProjectFile)
			}
			return a.printf("Wrote %s. Fill it in and commit it: only commits reach the agent.", briefing.ProjectFile)
		},
	}
}
