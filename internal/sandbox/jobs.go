package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/jobs"
	"agentbox/internal/safetext"
	"agentbox/servermodes/cron"
)

const (
	maxAnswerBytes = 64 << 20
	// windDownLimit is how long an interrupted job may take to say how it ended.
	windDownLimit = 15 * time.Second
	// jobStopLimit comes on top of the grace that a server gives its runs.
	jobStopLimit = 30 * time.Second
)

// ready starts the VM if it must, and checks that its boundary is closed.
func (s Sandbox) ready(ctx context.Context) error {
	if err := s.Start(ctx); err != nil {
		return err
	}
	return s.Driver.Admit(ctx, s.Name)
}

// job runs `agentbox-guest job` in the running guest's clone, and has read take its output.
func (s Sandbox) job(ctx context.Context, spec jobs.Spec, read func(io.Reader) error, args ...string) error {
	spec.Version = jobs.Version
	request, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	command := driver.Command{Args: slices.Concat([]string{guestconf.Binary, "enter", "--", guestconf.Binary, "job"}, args), Stdin: bytes.NewReader(request)}
	running := ctx
	if spec.Tethered {
		running = context.WithoutCancel(ctx)
	}
	running, end := context.WithCancel(running)
	defer end()
	if spec.Tethered {
		tether, held := io.Pipe()
		defer held.Close()
		command.Stdin = io.MultiReader(command.Stdin, tether)
		defer context.AfterFunc(ctx, func() { _ = held.Close(); time.AfterFunc(windDownLimit, end) })()
	}
	output, input := io.Pipe()
	command.Stdout = input
	ended := make(chan error, 1)
	go func() {
		err := s.runTool(running, command)
		input.CloseWithError(err)
		ended <- err
	}()
	if err := read(output); err != nil {
		end()
		_ = output.Close()
		<-ended //nolint:errcheck // The reader has that failure, or caused it.
		return err
	}
	_, _ = io.Copy(io.Discard, io.LimitReader(output, maxAnswerBytes))
	_ = output.Close()
	return <-ended
}

// askJob is job for an answer in JSON.
func askJob[T any](ctx context.Context, s Sandbox, spec jobs.Spec, args ...string) (answer T, err error) {
	err = s.job(ctx, spec, func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, maxAnswerBytes)).Decode(&answer) }, args...)
	return answer, err
}

func ignore(io.Reader) error { return nil }

// Prompt has the agent do one prompt. Its output is as the guest sent it.
// When ctx ends the run is cancelled, and still gives its receipt.
func (s Sandbox) Prompt(ctx context.Context, spec jobs.Spec, stdout, stderr io.Writer) (jobs.Receipt, error) {
	if err := s.ready(ctx); err != nil {
		return jobs.Receipt{}, err
	}
	spec.Tethered = true
	return s.replay(ctx, spec, stdout, stderr, "run")
}

func (s Sandbox) replay(ctx context.Context, spec jobs.Spec, stdout, stderr io.Writer, args ...string) (receipt jobs.Receipt, err error) {
	err = s.job(ctx, spec, func(r io.Reader) (err error) {
		receipt, err = jobs.Replay(r, stdout, stderr)
		return err
	}, args...)
	return receipt, err
}

// Talk runs the agent on the command's streams, in a session if it has a terminal.
func (s Sandbox) Talk(ctx context.Context, spec jobs.Spec, command driver.Command) (jobs.Receipt, error) {
	if err := s.ready(ctx); err != nil {
		return jobs.Receipt{}, err
	}
	staged, err := askJob[jobs.Staged](ctx, s, spec, "stage")
	if err != nil {
		return jobs.Receipt{}, err
	}
	command.Args = []string{guestconf.Binary, "job", "talk", "--", staged.File}
	status, err := s.EnterAt(ctx, Place{Keep: command.Terminal != nil}, command)
	if err != nil {
		return jobs.Receipt{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	receipt, err := askJob[jobs.Receipt](ctx, s, jobs.Spec{}, "changes", "--", staged.Dir, staged.Head)
	if receipt.ExitCode = status; err != nil {
		receipt.ChangesError = err.Error()
	}
	return receipt, nil
}

// ClearConversations deletes the agent's conversations in the run's workspace.
func (s Sandbox) ClearConversations(ctx context.Context, spec jobs.Spec) error {
	return s.awake(ctx, func(s Sandbox) error { return s.job(ctx, spec, ignore, "clear") })
}

func (s Sandbox) listJobs(ctx context.Context) (jobs.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	record, err := s.readServing()
	if err != nil {
		return jobs.Listing{}, err
	}
	return askJob[jobs.Listing](ctx, s, jobs.Spec{Env: record.CronEnv}, "list")
}

// Runs lists the runs that go on, and the detached ones that have ended, oldest first.
func (s Sandbox) Runs(ctx context.Context) ([]jobs.Job, error) {
	if err := s.requireRunning(ctx); err != nil {
		return nil, err
	}
	listing, err := s.listJobs(ctx)
	return slices.DeleteFunc(listing.Jobs, isServer), err
}

func isServer(job jobs.Job) bool { return job.ID == jobs.ServerID }

// FollowRun is Prompt for a detached run. Ending ctx leaves the run alone.
func (s Sandbox) FollowRun(ctx context.Context, id string, stdout, stderr io.Writer) (jobs.Receipt, error) {
	return s.replay(ctx, jobs.Spec{}, stdout, stderr, "log", "--", id)
}

// StopJob returns once the job has ended.
func (s Sandbox) StopJob(ctx context.Context, id string) error {
	defer activity.Step(ctx, "Stopping "+safetext.Line(strings.Replace(id, jobs.ServerID, "the server", 1)))()
	record, _ := s.readServing() // Without it there is no grace to wait for.
	ctx, cancel := context.WithTimeout(ctx, record.Grace+jobStopLimit)
	defer cancel()
	if err := s.job(ctx, jobs.Spec{}, ignore, "stop", "--", id); err != nil {
		return fmt.Errorf("%w\nEnd everything in the VM with: agentbox stop", err)
	}
	return nil
}

// CronHistory lists the scheduled runs of one job, or of all, newest first.
func (s Sandbox) CronHistory(ctx context.Context, job string) (runs []cron.Summary, err error) {
	err = s.awake(ctx, func(s Sandbox) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		record, err := s.readServing()
		if err == nil {
			runs, err = askJob[[]cron.Summary](ctx, s, jobs.Spec{Env: record.CronEnv, CronJob: job}, "cron-history")
		}
		return err
	})
	return runs, err
}

// RunCronJob fires spec.CronJob now, and waits for it.
func (s Sandbox) RunCronJob(ctx context.Context, spec jobs.Spec) (cron.Summary, error) {
	record, err := s.readServing()
	if err == nil {
		err = s.ready(ctx)
	}
	if err != nil {
		return cron.Summary{}, err
	}
	spec.Env, spec.Tethered = slices.Concat(record.CronEnv, spec.Env), true
	return askJob[cron.Summary](ctx, s, spec, "cron-run")
}
