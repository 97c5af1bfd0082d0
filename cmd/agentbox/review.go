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
			s, branch, err := a.fetchForReview(cmd, args, noFetch)
			if err != nil {
				return err
			}
			options := review.DiffOptions{Branch: branch, Stat: stat}
			if !noFetch {
				if options.Unsaved, err = s.Unsaved(ctx); err != nil {
					a.notef("warning: could not check the sandbox for uncommitted changes; see agentbox status")
				}
			}
			report, err := s.Review().Diff(ctx, options)
			if err != nil {
				return err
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
			s, branch, err := a.fetchForReview(cmd, args, noFetch)
			if err != nil {
				return err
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

func (a *app) fetchForReview(cmd *cobra.Command, args []string, noFetch bool) (s sandbox.Sandbox, branch string, err error) {
	path, branch := pathAndWord(args)
	if s, err = a.find(cmd.Context(), path); err != nil || noFetch {
		return s, branch, err
	}
	if _, err = s.Fetch(cmd.Context()); errors.Is(err, sandbox.ErrStopped) {
		err = fmt.Errorf("%w\nOr use the commits that were last saved: %s --no-fetch", err, cmd.CommandPath())
	}
	return s, branch, err
}
