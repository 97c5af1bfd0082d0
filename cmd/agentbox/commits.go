package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func (a *app) fetchCommand() *cobra.Command {
	command := a.onSandbox("fetch", "Bring the agent's commits to the host, without merging", func(ctx context.Context, s sandbox.Sandbox) error {
		if _, err := s.Fetch(ctx); err != nil {
			return err
		}
		unmerged, err := s.Review().Unmerged(ctx)
		if err != nil {
			return err
		}
		if len(unmerged) == 0 {
			return a.printf("Fetched %s: nothing to review.", s.Name)
		}
		list := ""
		for _, branch := range unmerged {
			list += "\n  " + safetext.Line(branch.String())
		}
		return a.printf("Fetched %s:%s", s.Name, list)
	})
	command.Example = "  agentbox fetch"
	return command
}

func (a *app) syncCommand() *cobra.Command {
	var rebase bool
	command := a.onSandbox("sync", "Make the host's new commits visible in the sandbox", func(ctx context.Context, s sandbox.Sandbox) error {
		said, err := s.Sync(ctx, rebase)
		if err != nil || said == "" {
			return err
		}
		return a.printf("%s", said)
	})
	command.Flags().BoolVar(&rebase, "rebase", false, "also put the sandbox's own commits on top of them")
	command.Example = "  agentbox sync\n  agentbox sync --rebase"
	return command
}
