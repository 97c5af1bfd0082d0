package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/jobs"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
	"agentbox/internal/serve"
)

// onRuns makes a command of the form `NAME [path] [id]`. Without an id it gets every run.
func (a *app) onRuns(name, short string, wakes bool, do func(context.Context, sandbox.Sandbox, []jobs.Job) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " [path] [id]", Short: short, Args: cobra.MaximumNArgs(2),
		Example: fmt.Sprintf("  agentbox run %s\n  agentbox run %[1]s 5f3a9c1e", name),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, id := pathAndWord(args)
			s, err := a.find(cmd.Context(), path)
			if err != nil {
				return err
			}
			if wakes {
				if err := s.Start(cmd.Context()); err != nil {
					return err
				}
			}
			runs, err := s.Runs(cmd.Context())
			if err != nil && !errors.Is(err, sandbox.ErrStopped) {
				return err
			}
			if runs = slices.DeleteFunc(runs, func(run jobs.Job) bool { return id != "" && run.ID != id }); id != "" && len(runs) == 0 {
				return fmt.Errorf("%s has no run %s\nList its runs with: agentbox status --json", s.Name, id)
			}
			return do(cmd.Context(), s, runs)
		},
	}
}

func (a *app) runLogsCommand() *cobra.Command {
	return a.onRuns("logs", "Follow a detached run to its end, by default the newest", true, func(ctx context.Context, s sandbox.Sandbox, runs []jobs.Job) error {
		if runs = slices.DeleteFunc(runs, func(run jobs.Job) bool { return !run.Detached }); len(runs) == 0 {
			return errors.New("there is no detached run\nStart one with: agentbox run --detach -p PROMPT")
		}
		run := runs[len(runs)-1]
		receipt, err := s.FollowRun(ctx, run.ID, fromGuest(a.out), fromGuest(a.err))
		if err != nil {
			return err
		}
		a.printReceipt(ctx, s, receipt, s.Began(run.ID))
		return statusOf(receipt.ExitCode)
	})
}

func (a *app) runStopCommand() *cobra.Command {
	return a.onRuns("stop", "Cancel a run, by default all of them", false, func(ctx context.Context, s sandbox.Sandbox, runs []jobs.Job) error {
		if runs = slices.DeleteFunc(runs, func(run jobs.Job) bool { return run.State != jobs.Running }); len(runs) == 0 {
			return a.printf("nothing running")
		}
		for _, run := range runs {
			if err := s.StopJob(ctx, run.ID); err != nil {
				return err
			}
			if err := a.printf("stopped %.40s", safetext.Line(run.ID)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *app) clearSessionCommand() *cobra.Command {
	var run jobs.Run
	command := a.onSandbox("clear-session", "Delete the agent's conversations in the clone", func(ctx context.Context, s sandbox.Sandbox) error {
		if err := s.ClearConversations(ctx, jobs.Spec{Env: serve.Forwarded(os.Environ()), Run: &run}); err != nil {
			return err
		}
		return a.printf("Cleared the conversations.")
	})
	command.Flags().StringVar(&run.Agent, "agent", "", "claude (the default) or codex")
	command.Flags().StringVar(&run.Workspace, "workspace", "", "those of this `FOLDER` of the project")
	branchFlag(command, &run.Branch)
	command.Example = "  agentbox run clear-session"
	return command
}

// printReceipt gives the guest's account of the commits and tokens, and the host's own of the network.
func (a *app) printReceipt(ctx context.Context, s sandbox.Sandbox, receipt jobs.Receipt, began time.Time) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	rows := [][]string{{"Commits", describeCommits(receipt)}}
	const listed = 20
	for _, commit := range receipt.Commits[:min(len(receipt.Commits), listed)] {
		rows = append(rows, []string{"", fmt.Sprintf("%.200s", commit)})
	}
	if receipt.Uncommitted > 0 {
		rows = append(rows, []string{"Uncommitted", plural(receipt.Uncommitted, "file")})
	}
	if receipt.InputTokens+receipt.OutputTokens > 0 {
		rows = append(rows, []string{"Tokens", fmt.Sprintf("%d in, %d out", receipt.InputTokens, receipt.OutputTokens)})
	}
	reached, err := s.Driver.Reached(ctx, s.Name, began)
	rows = append(rows, []string{"Reached", describeHosts(reached, err)})
	denials, err := s.Driver.Denials(ctx, s.Name, began)
	rows = append(rows, []string{"Denied", describeHosts(wordsOf(denials, func(d driver.Denial) string { return d.Host }), err)})
	if receipt.CommitCount > 0 {
		rows = append(rows, []string{"Review", shellquote.Join("agentbox", "diff", ".", fmt.Sprintf("%.200s", cmp.Or(receipt.Branch, "BRANCH")))})
	}
	_ = streams{out: a.err}.table(rows)
}

func describeCommits(receipt jobs.Receipt) string {
	switch {
	case receipt.ChangesError != "":
		return fmt.Sprintf("unknown: %.500s", receipt.ChangesError)
	case receipt.CommitCount == 0:
		return "none"
	}
	return fmt.Sprintf("%d on %.200s", receipt.CommitCount, cmp.Or(receipt.Branch, "no branch"))
}

func describeHosts(hosts []string, failure error) string {
	const named = 10
	switch {
	case failure != nil:
		return "unknown: " + failure.Error()
	case len(hosts) > named:
		return fmt.Sprintf("%s and %d more", strings.Join(hosts[:named], ", "), len(hosts)-named)
	}
	return cmp.Or(strings.Join(hosts, ", "), "none")
}
