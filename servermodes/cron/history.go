package cron

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/task"
)

const (
	formatVersion = 1
	// claudebox writes a tick in local time, and the other times in UTC.
	tickLayout    = "2006-01-02T15:04:05"
	instantLayout = "2006-01-02T15:04:05.000000-07:00"
	// A summary holds this many characters of a result, and of the agent's errors.
	maxSummaryText, maxSummaryStderr = 20_000, 2000
	// noExitCode is the exit code of a run whose agent never gave one.
	noExitCode = -1
)

// Status is how a run ended.
type Status string

// A run is Interrupted if the scheduler or its machine died under it.
const (
	Running     Status = "running"
	Succeeded   Status = "ok"
	Failed      Status = "failed"
	TimedOut    Status = "timeout"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
)

// Summary is one run, as a line of its job's .jsonl file.
type Summary struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	// FiredAt is the tick in the scheduler's zone, with no offset.
	FiredAt string `json:"fired_at"`
	// FinishedAt is empty unless the run's end was seen.
	FinishedAt string `json:"finished_at,omitempty"`
	Schedule   string `json:"schedule"`
	Status     Status `json:"status"`
	ExitCode   int    `json:"exit_code"`
	// Text is the start of the result. HistoryDir has all of it.
	Text       string `json:"text"`
	Stderr     string `json:"stderr"`
	Error      string `json:"error,omitempty"`
	HistoryDir string `json:"history_dir"`
	Workspace  string `json:"workspace,omitempty"`
	// Branch and the lists are set for a job with a branch.
	Branch      string               `json:"branch,omitempty"`
	Commits     []servermodes.Commit `json:"commits,omitempty"`
	Uncommitted []string             `json:"uncommitted,omitempty"`
}

// DescribeChanges is plain text that lists what the run left on its branch.
func (s Summary) DescribeChanges() string {
	return task.Describe(&servermodes.Changes{Branch: s.Branch, Commits: s.Commits, Uncommitted: s.Uncommitted})
}

// History returns the runs that a Config.Dir holds, newest first. With an error
// it returns those that it could read.
func History(dir string) ([]Summary, error) {
	s := store{dir}
	running, failure := s.settleAll()
	names, err := namesIn(dir, ".jsonl")
	var runs []Summary
	for _, name := range names {
		ended, err := s.summaries(name)
		runs, failure = append(runs, ended...), errors.Join(failure, err)
	}
	for _, run := range running {
		if !slices.ContainsFunc(runs, func(ended Summary) bool { return ended.HistoryDir == run.HistoryDir }) {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b Summary) int { return strings.Compare(a.FiredAt, b.FiredAt) })
	slices.Reverse(runs)
	return runs, errors.Join(failure, err)
}

// meta is meta.json. What is not set is null.
type meta struct {
	Version            int     `json:"version"`
	Name               string  `json:"name"`
	Schedule           string  `json:"schedule"`
	Status             Status  `json:"status"`
	Agent              string  `json:"agent"`
	Model              *string `json:"model"`
	Effort             *string `json:"effort"`
	Thinking           *string `json:"thinking"`
	Instruction        string  `json:"instruction"`
	SystemPrompt       *string `json:"system_prompt"`
	AppendSystemPrompt *string `json:"append_system_prompt"`
	Workspace          string  `json:"workspace"`
	WorkspaceSlug      string  `json:"workspace_slug"`
	Branch             *string `json:"branch"`
	StartedAt          string  `json:"started_at"`
	FinishedAt         *string `json:"finished_at"`
	ExitCode           *int    `json:"exit_code"`
	Error              *string `json:"error"`
	TelegramChatID     *int64  `json:"telegram_chat_id"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// record is a run in both its forms. It is stored whole while the run lasts.
type record struct {
	Version int     `json:"version"`
	Summary Summary `json:"summary"`
	Meta    meta    `json:"meta"`
}

func newRecord(j job, workspace, slug, dir string, tick, now time.Time) record {
	return record{
		Version: formatVersion,
		Summary: Summary{
			Version: formatVersion, Job: j.name, FiredAt: tick.Format(tickLayout), Schedule: j.schedule.text,
			Status: Running, HistoryDir: dir, Branch: j.Branch,
		},
		Meta: meta{
			Version: formatVersion, Name: j.name, Schedule: j.schedule.text, Status: Running, Agent: j.Agent,
			Model: orNull(j.Model), Effort: orNull(j.Effort), Thinking: orNull(j.Thinking), Instruction: j.instruction,
			SystemPrompt: orNull(j.SystemPrompt), AppendSystemPrompt: orNull(j.AppendSystemPrompt),
			Workspace: workspace, WorkspaceSlug: slug, Branch: orNull(j.Branch),
			StartedAt: now.UTC().Format(instantLayout), TelegramChatID: orNull(j.chat),
		},
	}
}

func (r *record) conclude(result servermodes.Result, failure error, now time.Time) {
	s := &r.Summary
	s.FinishedAt, s.Workspace = now.UTC().Format(instantLayout), result.Workspace
	s.Text, s.Stderr = task.Clip(result.Text, maxSummaryText), task.Clip(result.Stderr, maxSummaryStderr)
	r.Meta.FinishedAt, r.Meta.Workspace = orNull(s.FinishedAt), cmp.Or(result.Workspace, r.Meta.Workspace)
	if changes := result.Changes; changes != nil {
		s.Branch, s.Commits, s.Uncommitted = cmp.Or(changes.Branch, s.Branch), changes.Commits, changes.Uncommitted
		if failure == nil && changes.Error != "" {
			failure = errors.New("the commits could not be listed: " + changes.Error)
		}
	}
	if failure == nil {
		r.setOutcome(Succeeded, 0, "")
		return
	}
	status := Failed
	switch servermodes.KindOf(failure) {
	case servermodes.TimedOut:
		status = TimedOut
	case servermodes.Cancelled, servermodes.Closed:
		status = Cancelled
	}
	r.setOutcome(status, cmp.Or(result.ExitCode, noExitCode), task.Clip(failure.Error(), maxSummaryStderr))
}

func (r *record) setOutcome(status Status, exitCode int, reason string) {
	r.Summary.Status, r.Summary.ExitCode, r.Summary.Error = status, exitCode, reason
	r.Meta.Status, r.Meta.ExitCode, r.Meta.Error = status, &exitCode, orNull(reason)
}
