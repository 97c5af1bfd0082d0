// Package servermodes runs coding agents for other programs. One Engine holds
// the workspace locks, the queue and the agents' processes; the packages beneath
// this one are its fronts.
package servermodes

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentbox/servermodes/internal/agent"
)

const (
	// MaxPromptBytes bounds a request's prompts and schema together.
	MaxPromptBytes = 16 << 20
	// MaxOutputBytes bounds one record of an agent's, and the output that a Result keeps.
	MaxOutputBytes = 64 << 20
)

// Config sets up an Engine. Root and StateDir are required.
type Config struct {
	// Root holds the workspaces.
	Root string
	// StateDir holds what outlives the process. It should lie outside Root.
	StateDir string
	// Agent answers the requests that name none. The default is Claude.
	Agent string
	// Commands replaces an agent's name with a program and its first arguments.
	Commands map[string][]string
	// Env is the agents' whole environment.
	Env []string
	// HintFile, and each SKILL.md under SkillsDir, are added to every system prompt.
	HintFile, SkillsDir string
	// AllowedArgs are the options that Request.ExtraArgs may hold; "*" admits
	// any. Nil admits a few that only limit a run.
	AllowedArgs []string
	// MaxRunning agents work at once, by default 8, and MaxQueued more wait, by default 256.
	MaxRunning, MaxQueued int
	// Timeout is for requests that set none. The default is six hours.
	Timeout time.Duration
	Log     *slog.Logger
}

// Engine runs requests. Its methods are safe for concurrent use.
type Engine struct {
	config  Config
	slots   chan struct{}
	pending sync.WaitGroup

	mu       sync.Mutex
	admitted int
	runs     []*Run
	closed   bool
}

// New makes an engine, and its root if that is missing.
func New(config Config) (*Engine, error) {
	if config.Root == "" || config.StateDir == "" {
		return nil, errors.New("the engine needs a root and a state folder")
	}
	config.Agent = cmp.Or(config.Agent, Claude)
	if _, err := agent.Named(config.Agent); err != nil {
		return nil, err
	}
	var err error
	if config.Root, err = realDir(config.Root, 0o755); err != nil {
		return nil, fmt.Errorf("workspace root: %w", err)
	}
	if config.StateDir, err = realDir(config.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	config.MaxRunning = cmp.Or(config.MaxRunning, 8)
	config.MaxQueued = cmp.Or(config.MaxQueued, 256)
	config.Timeout = cmp.Or(config.Timeout, 6*time.Hour)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	return &Engine{config: config, slots: make(chan struct{}, config.MaxRunning)}, nil
}

func realDir(path string, mode os.FileMode) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Root is the absolute folder that holds the workspaces.
func (e *Engine) Root() string { return e.config.Root }

// Agent is the agent for requests that name none.
func (e *Engine) Agent() string { return e.config.Agent }

// Run is Start and then Wait.
func (e *Engine) Run(ctx context.Context, request Request) (Result, error) {
	run, err := e.Start(ctx, request)
	if err != nil {
		return Result{}, err
	}
	return run.Wait()
}

// Start checks a request, takes its workspace and queues it. The run is
// cancelled when ctx ends. OnEvent may be called before Start returns.
func (e *Engine) Start(ctx context.Context, request Request) (*Run, error) {
	job, err := e.plan(request)
	if err != nil {
		return nil, err
	}
	if err := e.admit(); err != nil {
		return nil, err
	}
	if job.workspace, err = e.takeWorkspace(ctx, request); err != nil {
		e.leave(nil)
		e.pending.Done()
		return nil, err
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	job.id = hex.EncodeToString(id[:])
	run := &Run{ID: job.id, Workspace: job.workspace.dir, Started: time.Now(), done: make(chan struct{})}
	ctx, run.cancel = context.WithCancelCause(ctx)

	e.mu.Lock()
	e.runs = append(e.runs, run)
	if e.closed {
		run.cancel(errClosed)
	}
	e.mu.Unlock()

	go func() {
		defer e.pending.Done()
		defer run.Cancel()
		run.result, run.err = job.do(ctx)
		job.workspace.release()
		e.leave(run)
		e.config.Log.Info("run ended", "run", run.ID, "agent", job.Agent, "caller", job.Caller, "workspace", run.Workspace,
			"exit", run.result.ExitCode, "took", time.Since(run.Started).Round(time.Millisecond))
		close(run.done)
	}()
	return run, nil
}

func (e *Engine) admit() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errClosed
	}
	if e.admitted >= e.config.MaxRunning+e.config.MaxQueued {
		return errorf(QueueFull, "%d runs are working or waiting, retry later", e.admitted)
	}
	e.admitted++
	e.pending.Add(1)
	return nil
}

func (e *Engine) leave(run *Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.admitted--
	e.runs = slices.DeleteFunc(e.runs, func(other *Run) bool { return other == run })
}

// Runs returns the runs that are working or waiting, oldest first.
func (e *Engine) Runs() []*Run {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.runs)
}

// Shutdown refuses new runs and lets the others work until ctx ends. Then it
// ends them with Closed. It returns when their processes are gone.
func (e *Engine) Shutdown(ctx context.Context) {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		for _, run := range e.Runs() {
			run.cancel(errClosed)
		}
	})()
	e.pending.Wait()
}

// Run is a request that the engine has accepted.
type Run struct {
	// ID is 32 hexadecimal digits.
	ID        string
	Workspace string
	Started   time.Time

	cancel context.CancelCauseFunc
	done   chan struct{}
	result Result
	err    error
}

// Cancel ends the agent and all that it started. It does not wait.
func (r *Run) Cancel() { r.cancel(nil) }

// Wait returns once the run is over and its workspace is free. The Result is
// filled as far as the run got, with an error too.
func (r *Run) Wait() (Result, error) {
	<-r.done
	return r.result, r.err
}
