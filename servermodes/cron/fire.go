package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/task"
)

const (
	busyRetry = 200 * time.Millisecond
	// keptWorkTrees is how many of a job's newest branches stay checked out.
	keptWorkTrees = 3
)

// fire runs a job once, records the run and reports it.
func (s *Scheduler) fire(ctx context.Context, j job, tick time.Time) (Summary, error) {
	j = j.at(tick)
	j.Agent = cmp.Or(j.Agent, s.engine.Agent())
	summary, text, err := s.runLocked(ctx, j, tick)
	if summary.Job == "" {
		return summary, err
	}
	s.log.Info("a job ended", "job", j.name, "status", summary.Status, "exit", summary.ExitCode, "error", summary.Error, "history", summary.HistoryDir)
	return summary, errors.Join(err, s.report(ctx, j, summary, text))
}

// runLocked also returns the whole result, of which the summary may hold only the start.
func (s *Scheduler) runLocked(ctx context.Context, j job, tick time.Time) (Summary, string, error) {
	unlock, err := s.store.lock(j.name)
	if err != nil {
		return Summary{}, "", err
	}
	defer unlock()
	earlier, err := s.store.summaries(j.name)
	if err != nil {
		return Summary{}, "", err
	}
	j.AppendSystemPrompt = agent.Paragraphs(j.AppendSystemPrompt, pointToHistory(j.name, earlier))
	run, err := s.store.begin(j, filepath.Join(s.engine.Root(), j.Workspace), tick, s.clock.Now())
	if err != nil {
		return Summary{}, "", err
	}
	s.log.Info("a job fired", "job", j.name, "tick", tick)
	result, failure := s.runAgent(ctx, j, run.Summary.HistoryDir)
	run.conclude(result, failure, s.clock.Now())
	err = errors.Join(os.WriteFile(filepath.Join(run.Summary.HistoryDir, "result.txt"), []byte(result.Text), 0o600), s.store.end(run))
	s.removeOldWorkTree(ctx, append(earlier, run.Summary))
	return run.Summary, result.Text, errors.Join(err, s.store.prune(j.name, j.keptRuns))
}

func pointToHistory(name string, earlier []Summary) string {
	for _, run := range slices.Backward(earlier) {
		if run.HistoryDir != "" {
			return fmt.Sprintf("This scheduled job has run before. The last run's result.txt and logs are in %s, and older ones in %s",
				run.HistoryDir, filepath.Join(filepath.Dir(run.HistoryDir), "????????-??????-"+name))
		}
	}
	return ""
}

func (s *Scheduler) runAgent(ctx context.Context, j job, logDir string) (result servermodes.Result, err error) {
	stdout, err := os.Create(filepath.Join(logDir, "stdout.log"))
	if err != nil {
		return result, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(logDir, "stderr.log"))
	if err != nil {
		return result, err
	}
	defer stderr.Close()
	request := j.Request(j.instruction)
	request.Caller, request.Continue = "cron:"+j.name, !j.fresh
	request.Timeout, request.Stdout, request.Stderr = j.timeout, stdout, stderr
	if request.Base, err = j.StartPoint(ctx, s.engine.Root()); err != nil {
		return result, err
	}
	// Jobs that share a workspace take turns. The run that holds it has a timeout.
	for {
		result, err = s.engine.Run(ctx, request)
		if kind := servermodes.KindOf(err); kind != servermodes.Busy && kind != servermodes.QueueFull {
			return result, err
		}
		select {
		case <-time.After(busyRetry):
		case <-ctx.Done():
			return result, fmt.Errorf("the run was cancelled while it waited: %w", err)
		}
	}
}

// removeOldWorkTree keeps a job with a branch a day from filling the disk.
func (s *Scheduler) removeOldWorkTree(ctx context.Context, runs []Summary) {
	var newer []string
	for _, run := range slices.Backward(runs) {
		if run.Branch == "" || run.Workspace == "" || slices.Contains(newer, run.Branch) {
			continue
		}
		if newer = append(newer, run.Branch); len(newer) > keptWorkTrees {
			if err := task.RemoveWorkTree(ctx, run.Workspace, run.Branch); err != nil {
				s.log.Info("kept an old run's work tree", "branch", run.Branch, "reason", err)
			}
			return
		}
	}
}
