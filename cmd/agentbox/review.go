package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agentbox/internal/review"
	"agentbox/internal/sandbox"
)

func (a *app) diffCommand() *cobra.Command {
	var noFetch, stat, asJSON bool
	command := &cobra.Command{
		Use:   "diff [path] [branch]",
		Short: "Review the agent's commits",
		Long: `Show the commits that the host does not have, what in them could act on the host,
and the patch. A lone argument that is no folder is the branch.`,
		Args:    cobra.MaximumNArgs(2),
		Example: "  agentbox diff\n  agentbox diff fix-login --stat",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			path, branch := pathAndWord(args)
			s, err := a.find(ctx, path)
			if err != nil {
				return err
			}
			diff := s.Diff
			if noFetch {
				diff = s.Review().Diff
			}
			report, err := diff(ctx, review.DiffOptions{Branch: branch, Stat: stat})
			if err != nil {
				return hintNoFetch(cmd, err)
			}
			// A reader such as head may end this process before the patch is through.
			if err := s.Review().Pin(ctx, report); err != nil {
				return err
			}
			if asJSON {
				err = report.WriteJSON(a.out)
			} else {
				err = a.page(ctx, report.WriteText)
			}
			if err != nil {
				return err
			}
			return s.Review().MarkReviewed(ctx, report)
		},
	}
	noFetchFlag(command, &noFetch)
	command.Flags().BoolVar(&stat, "stat", false, "leave out the patch")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) mergeCommand() *cobra.Command {
	var noFetch, noFastForward, squash, yes bool
	command := &cobra.Command{
		Use:   "merge [path] [branch]",
		Short: "Take the reviewed commits into the host's branch",
		Long: `Fast-forward the host's branch to the commit that diff last showed. No hook runs,
and no ignored or uncommitted file is overwritten. A lone argument that is no
folder is the branch.`,
		Args:    cobra.MaximumNArgs(2),
		Example: "  agentbox merge\n  agentbox merge fix-login --squash",
		RunE: func(cmd *cobra.Command, args []string) error {
			path, branch := pathAndWord(args)
			s, err := a.find(cmd.Context(), path)
			if err == nil && !noFetch {
				_, err = s.Fetch(cmd.Context())
			}
			if err != nil {
				return hintNoFetch(cmd, err)
			}
			options := review.MergeOptions{Branch: branch, Mode: review.FastForward, Yes: yes}
			if noFastForward {
				options.Mode = review.NoFastForward
			} else if squash {
				options.Mode = review.Squash
			}
			if a.canAsk() {
				options.Confirm = func(question string) (bool, error) { return a.ask(cmd.Context(), question) }
			}
			merged, err := s.Review().Merge(cmd.Context(), options)
			if err != nil {
				return err
			}
			return a.printf("%s", merged)
		},
	}
	noFetchFlag(command, &noFetch)
	command.Flags().BoolVar(&noFastForward, "no-ff", false, "make a merge commit")
	command.Flags().BoolVar(&squash, "squash", false, "take the changes as one commit")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "take flagged changes that no diff has shown")
	command.MarkFlagsMutuallyExclusive("no-ff", "squash")
	return command
}

func noFetchFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "no-fetch", false, "use what the last fetch or stop saved")
}

func hintNoFetch(cmd *cobra.Command, err error) error {
	if errors.Is(err, sandbox.ErrStopped) {
		return fmt.Errorf("%w\nOr use the commits that were last saved: %s --no-fetch", err, cmd.CommandPath())
	}
	return err
}
