package cron_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes/cron"
)

func TestTicksMissedInSleepBecomeOne(t *testing.T) {
	f := prepare(t, oneJob("* * * * *"))
	stop := f.schedule()
	f.clock.set(berlin(t, "2026-06-01 12:00:59"))
	f.clock.set(berlin(t, "2026-06-01 18:07:20"))
	stop()
	equal(t, f.history(), "2026-06-01T18:07:00 report ok")
}

func TestARunningJobSkipsItsNextTickAndStreamsItsLog(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	f := prepare(t, oneJob("* * * * *"), standin.Reply{Gate: gate})
	stop := f.schedule()
	f.clock.set(berlin(t, "2026-06-01 12:01:00"))
	f.awaitCalls(1)
	if _, err := f.RunNow(t.Context(), "report"); err == nil {
		t.Error("the job ran twice at once")
	}
	equal(t, f.history(), "2026-06-01T12:01:00 report running")
	runs, _ := cron.History(f.config.Dir)
	eventually(t, "the log's first line", func() bool {
		log, _ := os.ReadFile(filepath.Join(runs[0].HistoryDir, "stdout.log"))
		return len(log) > 0
	})

	// A copy of the folder has the run, but no process that holds it, as after a crash.
	crashed := t.TempDir()
	assert.NoError(t, os.CopyFS(crashed, os.DirFS(f.config.Dir)))
	left, err := cron.History(crashed)
	assert.NoError(t, err)
	equal(t, fmt.Sprint(len(left), left[0].Status), "1interrupted")

	assert.NoError(t, os.WriteFile(gate, nil, 0o600))
	stop()
	equal(t, f.history(), "2026-06-01T12:01:00 report ok")
}

func TestDefaultsPlaceholdersAndHistoryFiles(t *testing.T) {
	f := prepare(t, `
model: haiku
effort: low
append_system_prompt: "You are {job_name}."
jobs:
  - {name: report, schedule: "@daily", model: opus, workspace: docs, instruction: "It is {system_datetime}. Keep {braces}."}
`)
	first := f.fire("report")
	call := f.agent.Last()
	model, _ := call.Option("--model")
	effort, _ := call.Option("--effort")
	equal(t, strings.Join([]string{call.Prompt, call.AppendSystemPrompt, model, effort}, "|"), "It is 2026-06-01 10:00:30 UTC. Keep {braces}.|You are report.|opus|low")
	assert.Contains(t, first.HistoryDir, "_docs/20260601-120030-report")
	equal(t, read(t, first.HistoryDir, "result.txt"), "echo: "+call.Prompt)
	assert.Contains(t, read(t, first.HistoryDir, "meta.json"), `"thinking": null`, `"exit_code": 0`, `"started_at": "2026-06-01T10:00:30.000000+00:00"`)
	assert.Contains(t, read(t, f.config.Dir, "report.jsonl"), `"fired_at":"2026-06-01T12:00:30"`, `"exit_code":0`)
	f.fire("report")
	assert.Contains(t, f.agent.Last().AppendSystemPrompt, first.HistoryDir)
}

func TestATimeoutAndRetention(t *testing.T) {
	f := prepare(t, oneJob("@daily")+"    timeout: 100ms\n    keep_runs: 2\n", standin.Reply{Shell: "sleep 1000"})
	oldest := f.fire("report")
	f.fire("report")
	f.fire("report")
	equal(t, f.history(), "2026-06-01T12:00:30 report timeout\n2026-06-01T12:00:30 report timeout")
	if _, err := os.Stat(oldest.HistoryDir); err == nil {
		t.Error("the oldest run's folder is still there")
	}
}

func TestResultsReachTelegram(t *testing.T) {
	long := strings.Repeat("a **bold** <line>\n\n", 400)
	f := prepare(t, "telegram_chat_id: -100\n"+oneJob("@daily")+"  - {name: quiet, schedule: '@daily', instruction: x, telegram_chat_id: 0}\n",
		standin.Reply{Text: long}, standin.Reply{Failure: "no credit", ExitCode: 3}, standin.Reply{})
	run := f.fire("report")
	var shown string
	for _, sent := range f.telegram.Unread() {
		shown += sent.Text
	}
	if !strings.HasPrefix(shown, "[report]\n") || strings.Count(shown, "a bold <line>") != 400 {
		t.Errorf("the chat shows %.200q", shown)
	}
	assert.Contains(t, read(t, run.HistoryDir, "telegram.json"), `"chat_id": -100`)
	before := len(f.telegram.Unread())
	f.fire("report")
	f.fire("quiet")
	later := f.telegram.Unread()[before:]
	if len(later) != 1 {
		t.Fatalf("%d more messages", len(later))
	}
	assert.Contains(t, later[0].Text, "[report] job failed (rc=3)", "no credit")
}

func TestABranchStartsFromTheHostsNewestBase(t *testing.T) {
	f := prepare(t, oneJob("@daily")+"    branch: cron/{job_name}-{date}\n    base: release\n    agent: codex\n    telegram_chat_id: 7\n",
		standin.Reply{Shell: "git commit -q --allow-empty -m 'Tidy <up>'"})
	host := gittest.New(t)
	f.repo.Git("remote", "add", "host", host.Dir)
	host.Git("switch", "--quiet", "--create", "release")
	newest := host.Commit("new.txt", "new", "Made after the clone")
	f.fire("report")
	equal(t, f.repo.Git("rev-parse", "cron/report-2026-06-01^"), newest)
	equal(t, f.agent.Last().Agent, "codex")
	assert.Contains(t, f.telegram.Next(7).Text, "Commits on cron/report-2026-06-01", "Tidy <up>")
}

func TestACancelledRunIsRecorded(t *testing.T) {
	f := prepare(t, oneJob("@daily"), standin.Reply{Shell: "sleep 1000"})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan cron.Summary)
	go func() {
		summary, _ := f.RunNow(ctx, "report")
		ended <- summary
	}()
	f.awaitCalls(1)
	cancel()
	equal(t, string((<-ended).Status), "cancelled")
}
