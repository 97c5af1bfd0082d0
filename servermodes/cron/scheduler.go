// Package cron runs the jobs of a cron.yaml on their schedules, keeps their
// history and reports their results to Telegram.
package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/task"
)

const (
	// longestSleep is how soon a wake-up is noticed: timers stand still in sleep.
	longestSleep = 10 * time.Second
	defaultGrace = 30 * time.Second
)

// Clock tells the time, in the zone in which schedules are read.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

type localClock struct{}

func (localClock) Now() time.Time                         { return time.Now() }
func (localClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Config sets up a Scheduler. File and Dir are required.
type Config struct {
	// File is cron.yaml, and Dir holds the history.
	File, Dir string
	// Token is the Telegram bot's. Jobs with a telegram_chat_id need it.
	Token string
	// ServerURL replaces Telegram's own Bot API server.
	ServerURL string
	// Quiet sends nothing to Telegram, and needs no Token.
	Quiet bool
	// Grace is how long running jobs may go on once the scheduler is told to stop, by default 30 seconds.
	Grace time.Duration
	// Clock is by default the system's, in the local zone.
	Clock Clock
	Log   *slog.Logger
}

// Scheduler fires jobs as runs of an engine.
type Scheduler struct {
	engine *servermodes.Engine
	jobs   []job
	store  store
	// client is nil if no job reports to Telegram.
	client *botapi.Client
	clock  Clock
	grace  time.Duration
	log    *slog.Logger
}

// New reads the file, and marks the runs that a crash left unfinished.
func New(engine *servermodes.Engine, config Config) (*Scheduler, error) {
	if config.File == "" || config.Dir == "" {
		return nil, errors.New("the scheduler needs a cron file and a folder for its history")
	}
	s := &Scheduler{engine: engine, grace: cmp.Or(config.Grace, defaultGrace), clock: cmp.Or[Clock](config.Clock, localClock{}), log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	var err error
	if s.jobs, err = readFile(config.File); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(s.jobs, func(j job) bool { return j.chat != 0 }); i >= 0 && !config.Quiet {
		if s.client, err = botapi.New(config.Token, config.ServerURL, s.log); err != nil {
			return nil, fmt.Errorf("the job %s has a telegram_chat_id, so %w", s.jobs[i].name, err)
		}
	}
	if s.store.dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	if _, err := s.store.settleAll(); err != nil {
		return nil, err
	}
	return s, nil
}

// Run fires jobs until ctx ends. Jobs that are running then get Config.Grace to finish.
func (s *Scheduler) Run(ctx context.Context) {
	working, stop := task.Linger(ctx, s.grace)
	defer stop()
	var firings sync.WaitGroup
	defer firings.Wait()

	due := make([]time.Time, len(s.jobs))
	for i, j := range s.jobs {
		due[i] = j.schedule.next(s.clock.Now())
		s.log.Info("scheduled a job", "job", j.name, "schedule", j.schedule.text, "next", due[i])
	}
	for ctx.Err() == nil {
		now := s.clock.Now()
		for i, j := range s.jobs {
			if due[i].After(now) {
				continue
			}
			tick := j.schedule.latest(due[i], now)
			due[i] = j.schedule.next(now)
			firings.Go(func() { s.fireAndLog(working, j, tick) })
		}
		select {
		case <-s.clock.After(min(slices.MinFunc(due, time.Time.Compare).Sub(now), longestSleep)):
		case <-ctx.Done():
		}
	}
}

func (s *Scheduler) fireAndLog(ctx context.Context, j job, tick time.Time) {
	switch _, err := s.fire(ctx, j, tick); {
	case errors.Is(err, errOverlap):
		s.log.Warn("skipped a tick, since the job's last run has not ended", "job", j.name, "tick", tick)
	case err != nil:
		s.log.Error("cannot record or report a job's run", "job", j.name, "error", err)
	}
}

// RunNow fires a job outside its schedule and waits for it. A job that fails is
// no error: the Summary says so. With an error, the Summary is empty unless the
// job has run.
func (s *Scheduler) RunNow(ctx context.Context, name string) (Summary, error) {
	var names []string
	for _, j := range s.jobs {
		if j.name == name {
			return s.fire(ctx, j, s.clock.Now())
		}
		names = append(names, j.name)
	}
	return Summary{}, fmt.Errorf("there is no job %q; the file has: %s", name, strings.Join(names, ", "))
}
