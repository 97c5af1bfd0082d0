package servermodes_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestBothAgentsAnswerAndStream(t *testing.T) {
	for _, name := range []string{servermodes.Claude, servermodes.Codex} {
		agent := standin.New(t, standin.Reply{Deltas: []string{"one ", "two"}})
		var streamed strings.Builder
		result := mustRun(t, newEngine(t, agent, servermodes.Config{Agent: name}), servermodes.Request{
			Prompt: "--count", OnEvent: func(event servermodes.Event) { streamed.WriteString(event.Text) },
		})
		if result.Text != "one two" || streamed.String() != "one two" || result.Usage.OutputTokens() != standin.OutputTokens {
			t.Errorf("%s streamed %q and gave %+v", name, &streamed, result)
		}
		if call := agent.Last(); call.Prompt != "--count" || call.SessionID != result.SessionID {
			t.Errorf("%s was called with %+v", name, call)
		}
	}
}

func TestOneRunHoldsAWorkspaceAndTheQueueIsBounded(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	agent := standin.New(t, standin.Reply{Gate: gate})
	engine := newEngine(t, agent, servermodes.Config{MaxRunning: 1, MaxQueued: 1})
	first := mustStart(t, engine, servermodes.Request{Prompt: "1", Workspace: "a"})
	if err := os.Symlink("a", filepath.Join(engine.Root(), "alias")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "./a/", "alias"} {
		_, err := engine.Start(t.Context(), servermodes.Request{Prompt: "again", Workspace: name})
		wantKind(t, err, servermodes.Busy)
	}
	// So does another process's engine.
	_, err := newEngine(t, agent, servermodes.Config{Root: engine.Root()}).Start(t.Context(), servermodes.Request{Prompt: "again", Workspace: "a"})
	wantKind(t, err, servermodes.Busy)

	queued := mustStart(t, engine, servermodes.Request{Prompt: "2", Workspace: "b"})
	_, err = engine.Start(t.Context(), servermodes.Request{Prompt: "3", Workspace: "c"})
	wantKind(t, err, servermodes.QueueFull)
	writeFile(t, gate, "")
	for _, run := range []*servermodes.Run{first, queued} {
		if _, err := run.Wait(); err != nil {
			t.Error(err)
		}
	}
	mustRun(t, engine, servermodes.Request{Prompt: "free", Workspace: "a"})
}

func TestEveryEndOfARunEndsEveryDescendant(t *testing.T) {
	const hide = `sleep 1000 >/dev/null 2>&1 & echo $! >pids; (setsid sh -c 'echo $$ >>pids; trap "" TERM; touch ready; exec sleep 1000' &) >/dev/null 2>&1; `
	for kind, end := range map[servermodes.Kind]func(*servermodes.Engine, *servermodes.Run){
		servermodes.Cancelled: func(_ *servermodes.Engine, run *servermodes.Run) { run.Cancel() },
		servermodes.Closed: func(engine *servermodes.Engine, _ *servermodes.Run) {
			over, cancel := context.WithCancel(t.Context())
			cancel()
			engine.Shutdown(over)
		},
	} {
		engine := newEngine(t, standin.New(t, standin.Reply{Shell: hide + "sleep 1000"}), servermodes.Config{})
		run := mustStart(t, engine, servermodes.Request{Prompt: "work"})
		eventually(t, "the descendants' start", func() bool {
			_, err := os.Stat(filepath.Join(engine.Root(), "ready"))
			return err == nil
		})
		end(engine, run)
		_, err := run.Wait()
		wantKind(t, err, kind)
		pids, _ := os.ReadFile(filepath.Join(engine.Root(), "pids"))
		for pid := range strings.FieldsSeq(string(pids)) {
			// A process that waits to be reaped has no command line.
			eventually(t, "the end of "+pid, func() bool {
				command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
				return len(command) == 0
			})
		}
	}
}

func TestTheDeadlineCoversTheQueue(t *testing.T) {
	agent := standin.New(t, standin.Reply{Shell: "sleep 1000"})
	engine := newEngine(t, agent, servermodes.Config{MaxRunning: 1})
	mustStart(t, engine, servermodes.Request{Prompt: "slow", Workspace: "a"})
	eventually(t, "the first call", func() bool { return len(agent.Calls()) == 1 })
	result, err := engine.Run(t.Context(), servermodes.Request{Prompt: "late", Workspace: "b", Timeout: 50 * time.Millisecond})
	if wantKind(t, err, servermodes.TimedOut); result.ExitCode != 124 || len(agent.Calls()) != 1 {
		t.Errorf("exit code %d after %d calls", result.ExitCode, len(agent.Calls()))
	}
}

func TestARejectedAnswerGoesBackInTheSameSession(t *testing.T) {
	request := servermodes.Request{Prompt: "count", Schema: []byte(`{"type":"object","required":["n"]}`)}
	agent := standin.New(t, standin.Reply{Text: "seven"}, standin.Reply{Text: `{"m":7}`}, standin.Reply{Text: "```json\n{\"n\":7}\n```"})
	engine := newEngine(t, agent, servermodes.Config{})
	result, calls := mustRun(t, engine, request), agent.Calls()
	if resumed, _ := calls[1].Option("--resume"); string(result.JSON) != `{"n":7}` || resumed != calls[0].SessionID || result.Usage.InputTokens() != 3*standin.InputTokens {
		t.Errorf("got %s and %s, resuming %q", result.JSON, result.Usage, resumed)
	}
	agent.Script(standin.Reply{Text: "never"})
	result, err := engine.Run(t.Context(), request)
	if wantKind(t, err, servermodes.Rejected); len(result.Attempts) != 4 {
		t.Errorf("%d attempts", len(result.Attempts))
	}
}

func TestBadRequestsStartNoAgent(t *testing.T) {
	agent := standin.New(t)
	engine := newEngine(t, agent, servermodes.Config{})
	if err := os.Symlink(t.TempDir(), filepath.Join(engine.Root(), "out")); err != nil {
		t.Fatal(err)
	}
	for kind, requests := range map[servermodes.Kind][]servermodes.Request{
		servermodes.BadWorkspace: {{Workspace: "../x"}, {Workspace: "/etc"}, {Workspace: "out"}, {Branch: "no-repository"}},
		servermodes.TooLarge:     {{SystemPrompt: strings.Repeat("x", servermodes.MaxPromptBytes)}},
		servermodes.BadOption: {
			{Model: "--settings"}, {Resume: "-x"}, {Effort: "extreme"}, {Agent: "other"}, {ExtraArgs: []string{"--mcp-config", "x"}},
			{Agent: servermodes.Codex, Tools: []string{}}, {Schema: []byte(`{"type":7}`)}, {Schema: []byte(`{"$ref":"file:///etc/passwd"}`)},
		},
	} {
		for _, request := range requests {
			request.Prompt = "work"
			_, err := engine.Start(t.Context(), request)
			wantKind(t, err, kind)
		}
	}
	if calls := agent.Calls(); len(calls) > 0 {
		t.Errorf("the agent was started with %q", calls[0].Args)
	}
}

func TestLongInstructionsAndSkillsTravelOutsideTheArguments(t *testing.T) {
	agent, skills, long := standin.New(t), t.TempDir(), strings.Repeat("private ", 40_000)
	writeFile(t, filepath.Join(skills, "tidy", "SKILL.md"), "Always tidy up.")
	mustRun(t, newEngine(t, agent, servermodes.Config{SkillsDir: skills}), servermodes.Request{Prompt: long, SystemPrompt: long, AppendSystemPrompt: long})
	call := agent.Last()
	if call.Prompt != long || call.SystemPrompt != long || !strings.Contains(call.AppendSystemPrompt, "Always tidy up.") || strings.Contains(fmt.Sprint(call.Args), "private") {
		t.Errorf("called with %.500q", call.Args)
	}
}

func TestEachCallerContinuesItsOwnConversation(t *testing.T) {
	agent := standin.New(t)
	engine := newEngine(t, agent, servermodes.Config{})
	first := mustRun(t, engine, servermodes.Request{Prompt: "1", Continue: true, Caller: "a"})
	mustRun(t, engine, servermodes.Request{Prompt: "2", Continue: true, Caller: "b"})
	if _, resumed := agent.Last().Option("--resume"); resumed {
		t.Error("another caller's conversation went on")
	}
	mustRun(t, engine, servermodes.Request{Prompt: "3", Continue: true, Caller: "a"})
	if session, _ := agent.Last().Option("--resume"); session != first.SessionID {
		t.Errorf("resumed %q, want %q", session, first.SessionID)
	}
}

func TestAReportedFailureIsAFailure(t *testing.T) {
	for _, name := range []string{servermodes.Claude, servermodes.Codex} {
		result, err := newEngine(t, standin.New(t, standin.Reply{Failure: "no credit"}), servermodes.Config{Agent: name}).Run(t.Context(), servermodes.Request{Prompt: "work"})
		if wantKind(t, err, servermodes.AgentFailed); result.ExitCode == 0 || !strings.Contains(err.Error(), "no credit") {
			t.Errorf("%s gave %d, %v", name, result.ExitCode, err)
		}
	}
}

func TestBranchesCommitInParallel(t *testing.T) {
	repo, gate := gittest.New(t), filepath.Join(t.TempDir(), "gate")
	agent := standin.New(t, standin.Reply{Gate: gate, Shell: `touch kept left; git add kept; git commit -qm "$PROMPT"`})
	engine := newEngine(t, agent, servermodes.Config{Root: repo.Dir})
	runs := map[string]*servermodes.Run{}
	for _, branch := range []string{"fix/a", "fix-a", "ünï"} {
		runs[branch] = mustStart(t, engine, servermodes.Request{Prompt: "On " + branch, Branch: branch})
	}
	writeFile(t, gate, "")
	for branch, run := range runs {
		result, err := run.Wait()
		want := &servermodes.Changes{Branch: branch, Commits: []servermodes.Commit{{ID: repo.Git("rev-parse", branch), Subject: "On " + branch}}, Uncommitted: []string{"left"}}
		if diff := cmp.Diff(want, result.Changes); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	if status := repo.Git("status", "--porcelain"); status != "" {
		t.Errorf("the clone has changed: %s", status)
	}
}
