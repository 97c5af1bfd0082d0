package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/jobs"
	"agentbox/internal/serve"
	"agentbox/internal/serve/launch"
	"agentbox/servermodes/cron"
)

func (a *app) cronCommand() *cobra.Command {
	return family("cron", "Check, list and fire the jobs of agentbox serve --cron", a.cronCheckCommand(), a.cronHistoryCommand(), a.cronRunCommand())
}

func (a *app) cronCheckCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "check FILE", Short: "Check a cron file, and print when its jobs will fire", Args: cobra.ExactArgs(1),
		Example: "  agentbox cron check cron.yaml",
		RunE: func(_ *cobra.Command, args []string) error {
			zone, err := time.LoadLocation(cmp.Or(serve.Forwarded(os.Environ()).Get("TZ"), "Local"))
			if err != nil {
				return err
			}
			plans, err := cron.CheckFile(args[0], time.Now().In(zone))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.streams, plans)
			}
			rows := [][]string{{"JOB", "SCHEDULE", "NEXT", "BRANCH"}}
			for _, plan := range plans {
				const layout = "Mon 2006-01-02 15:04:05 MST"
				rows = append(rows, []string{plan.Job, plan.Schedule, plan.Next[0].Format(layout), plan.Branch})
				for _, tick := range plan.Next[1:] {
					rows = append(rows, []string{"", "", tick.Format(layout), ""})
				}
			}
			return a.table(rows)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) cronHistoryCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "history [path] [job]", Short: "List the scheduled runs, newest first", Args: cobra.MaximumNArgs(2),
		Example: "  agentbox cron history\n  agentbox cron history nightly --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			path, job := pathAndWord(args)
			s, err := a.find(cmd.Context(), path)
			if err != nil {
				return err
			}
			runs, err := s.CronHistory(cmd.Context(), job)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.streams, append([]cron.Summary{}, runs...))
			case len(runs) == 0:
				return a.printf("No job has run yet.")
			}
			rows := [][]string{{"FIRED", "JOB", "STATUS", "COMMITS", "RESULT"}}
			for _, run := range runs {
				commits := ""
				if len(run.Commits) > 0 {
					commits = fmt.Sprintf("%d on %.60s", len(run.Commits), run.Branch)
				}
				result, _, _ := strings.Cut(strings.TrimSpace(cmp.Or(run.Error, run.Text)), "\n")
				rows = append(rows, []string{
					fmt.Sprintf("%.20s", run.FiredAt), fmt.Sprintf("%.60s", run.Job), fmt.Sprintf("%.20s", run.Status), commits, fmt.Sprintf("%.80s", result),
				})
			}
			return a.table(rows)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) cronRunCommand() *cobra.Command {
	var file string
	var allowSecrets bool
	command := &cobra.Command{
		Use: "run JOB [path]", Short: "Fire a job now, and print its result instead of sending it", Args: cobra.RangeArgs(1, 2),
		Example: "  agentbox cron run nightly\n  agentbox cron run nightly --file cron.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			s, err := a.find(ctx, optional(args, 1))
			if err != nil {
				return err
			}
			server, err := s.LastServer()
			if file = cmp.Or(file, server.Cron); err != nil || file == "" {
				return cmp.Or(err, errors.New("no cron file has been served here\nName one with --file"))
			}
			spec := jobs.Spec{Env: serve.Forwarded(os.Environ()), CronJob: args[0]}
			if _, err := launch.AddCronFile(&spec, file, os.Environ()); err != nil {
				return err
			}
			if err := s.Regate(ctx, allowSecrets); err != nil {
				return err
			}
			run, err := s.RunCronJob(ctx, spec)
			if err != nil {
				return err
			}
			return a.printCronRun(run)
		},
	}
	command.Flags().StringVar(&file, "file", "", "the cron `FILE`, instead of the one that was last served")
	allowSecretsFlag(command, &allowSecrets)
	return command
}

func (a *app) printCronRun(run cron.Summary) error {
	if _, err := fmt.Fprintln(fromGuest(a.out), run.Text); err != nil {
		return err
	}
	if changes := run.DescribeChanges(); changes != "" {
		_, _ = fmt.Fprintln(fromGuest(a.err), changes)
	}
	if run.Status != cron.Succeeded {
		return fmt.Errorf("the job's status is %.20s: %.2000s", run.Status, run.Error)
	}
	return nil
}
