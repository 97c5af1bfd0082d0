package guesttool

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"agentbox/internal/jobs"
	"agentbox/internal/serve"
	"agentbox/servermodes"
	"agentbox/servermodes/cron"
)

const maxListedCronRuns = 500

func (t Tool) printCronHistory(_ context.Context, spec jobs.Spec) error {
	runs, err := cron.History(serve.Environment(slices.Concat(os.Environ(), spec.Env)).CronDir())
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(run cron.Summary) bool { return spec.CronJob != "" && run.Job != spec.CronJob })
	return json.NewEncoder(t.Stdout).Encode(runs[:min(len(runs), maxListedCronRuns)])
}

// failedCronJobs lists the jobs whose last run that ended went wrong.
func failedCronJobs(env serve.Environment) ([]jobs.CronFailure, error) {
	runs, err := cron.History(env.CronDir())
	failed, seen := []jobs.CronFailure{}, map[string]bool{}
	for _, run := range runs {
		if run.Status == cron.Running || seen[run.Job] {
			continue
		}
		if seen[run.Job] = true; run.Status != cron.Succeeded {
			failed = append(failed, jobs.CronFailure{Job: run.Job, FiredAt: run.FiredAt, Status: string(run.Status)})
		}
	}
	return failed, err
}

func (t Tool) runCronJob(ctx context.Context, spec jobs.Spec) error {
	dir, err := os.MkdirTemp("", "agentbox-cron-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	placed, err := placeFiles(dir, spec.Files)
	if err != nil {
		return err
	}
	settings, err := t.serverSettings(slices.Concat(os.Environ(), spec.Env, placed))
	if err != nil {
		return err
	}
	engine, err := servermodes.New(settings.Engine)
	if err != nil {
		return err
	}
	scheduler, err := settings.Scheduler(engine, nil, true)
	if err != nil {
		return err
	}
	summary, err := scheduler.RunNow(ctx, spec.CronJob)
	if summary.Job == "" {
		return err
	}
	return errors.Join(err, json.NewEncoder(t.Stdout).Encode(summary))
}
