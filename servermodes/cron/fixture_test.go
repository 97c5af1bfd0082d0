package cron_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"agentbox/internal/assert"
	"agentbox/internal/faketelegram"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
	"agentbox/servermodes/cron"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

// clock stands still until the test sets it.
type clock struct {
	mu   sync.Mutex
	now  time.Time
	wake chan time.Time
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *clock) After(time.Duration) <-chan time.Time { return c.wake }

// set returns once the scheduler has acted on the new time.
func (c *clock) set(now time.Time) {
	c.wake <- time.Time{}
	c.mu.Lock()
	c.now = now
	c.mu.Unlock()
	c.wake <- now
	c.wake <- now
}

func berlin(t *testing.T, text string) time.Time {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	assert.NoError(t, err)
	moment, err := time.ParseInLocation(time.DateTime, text, zone)
	assert.NoError(t, err)
	return moment
}

type fixture struct {
	*cron.Scheduler
	t        *testing.T
	agent    *standin.Agent
	repo     gittest.Repo
	telegram *faketelegram.Server
	clock    *clock
	config   cron.Config
}

func prepare(t *testing.T, file string, replies ...standin.Reply) *fixture {
	t.Parallel()
	f := &fixture{
		t: t, agent: standin.New(t, replies...), repo: gittest.New(t), telegram: faketelegram.New(t),
		clock: &clock{now: berlin(t, "2026-06-01 12:00:30"), wake: make(chan time.Time)},
	}
	f.config = cron.Config{File: cronFile(t, file), Dir: t.TempDir(), Token: faketelegram.Token, ServerURL: f.telegram.URL, Clock: f.clock}
	engine, err := servermodes.New(servermodes.Config{Root: f.repo.Dir, StateDir: t.TempDir(), Commands: f.agent.Commands(), Env: f.agent.Env()})
	assert.NoError(t, err)
	f.Scheduler, err = cron.New(engine, f.config)
	assert.NoError(t, err)
	return f
}

func cronFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "cron.yaml")
	assert.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// schedule runs the scheduler. Its stop waits for the jobs that have fired.
func (f *fixture) schedule() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) fire(job string) cron.Summary {
	f.t.Helper()
	summary, err := f.RunNow(f.t.Context(), job)
	assert.NoError(f.t, err)
	return summary
}

// history has a line for each run, oldest first.
func (f *fixture) history() string {
	f.t.Helper()
	runs, err := cron.History(f.config.Dir)
	assert.NoError(f.t, err)
	var lines []string
	for _, run := range slices.Backward(runs) {
		lines = append(lines, run.FiredAt+" "+run.Job+" "+string(run.Status))
	}
	return strings.Join(lines, "\n")
}

func (f *fixture) awaitCalls(n int) {
	f.t.Helper()
	eventually(f.t, "the agent's start", func() bool { return len(f.agent.Calls()) >= n })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	assert.NoError(t, err)
	return string(text)
}
