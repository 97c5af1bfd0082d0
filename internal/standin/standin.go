// Package standin is an instant agent for tests. The test binary plays it: call
// Main first in TestMain, and give the engine Agent.Commands.
package standin

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const marker = "stand-in-agent"

// Reply is what the stand-in does when it is started.
type Reply struct {
	// Shell runs first, in the workspace, with the prompt in $PROMPT.
	Shell string
	// Lines are printed as they are, after the first record.
	Lines []string
	// Deltas stream the answer. Without them, Text comes as one delta.
	Deltas []string
	// Gate is a file for whose creation it waits, after the first delta.
	Gate string
	// Text is the answer. The default is the Deltas joined, or "echo: " and the prompt.
	Text string
	// Structured is Claude Code's structured_output.
	Structured json.RawMessage `json:",omitempty"`
	StopReason string
	// Failure is reported in the final record, in place of an answer.
	Failure  string
	Stderr   string
	ExitCode int
}

// The usage that each reply reports.
const (
	InputTokens  = 10
	OutputTokens = 5
)

// Call is how the stand-in was started.
type Call struct {
	Agent                            string
	Args, Env                        []string
	Dir, Prompt                      string
	SystemPrompt, AppendSystemPrompt string
	SessionID                        string
	PID                              int
}

// Option returns the argument that follows name, and whether name is there.
func (c Call) Option(name string) (string, bool) {
	at := slices.Index(c.Args, name)
	if at < 0 || at+1 == len(c.Args) {
		return "", at >= 0
	}
	return c.Args[at+1], true
}

// Agent is one test's stand-in.
type Agent struct {
	t   testing.TB
	dir string
}

// New returns a stand-in that follows Script(replies...).
func New(t testing.TB, replies ...Reply) *Agent {
	a := &Agent{t: t, dir: t.TempDir()}
	a.Script(replies...)
	return a
}

// Script sets the replies to the next calls, in order. The last one repeats.
func (a *Agent) Script(replies ...Reply) {
	a.t.Helper()
	if len(replies) == 0 {
		replies = []Reply{{}}
	}
	// The calls that have been made keep their places.
	script, err := json.Marshal(append(make([]Reply, len(a.Calls())), replies...))
	if err == nil {
		err = os.WriteFile(filepath.Join(a.dir, "script"), script, 0o600)
	}
	if err != nil {
		a.t.Fatal(err)
	}
}

// Commands is the engine's Config.Commands for both agents.
func (a *Agent) Commands() map[string][]string {
	a.t.Helper()
	self, err := os.Executable()
	if err != nil {
		a.t.Fatal(err)
	}
	return map[string][]string{"claude": {self, marker, a.dir, "claude"}, "codex": {self, marker, a.dir, "codex"}}
}

// Env is a small environment for the engine's Config.Env.
func (a *Agent) Env() []string {
	// The race detector would otherwise sleep for a second at each exit.
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + a.dir, "GORACE=atexit_sleep_ms=0",
		"GIT_AUTHOR_NAME=Stand-in", "GIT_AUTHOR_EMAIL=agent@test.example", "GIT_COMMITTER_NAME=Stand-in", "GIT_COMMITTER_EMAIL=agent@test.example"}
}

// Calls returns the calls so far, oldest first.
func (a *Agent) Calls() []Call {
	a.t.Helper()
	var calls []Call
	for {
		file, err := os.Open(callFile(a.dir, len(calls)))
		if err != nil {
			return calls
		}
		var call Call
		err = json.NewDecoder(bufio.NewReader(file)).Decode(&call)
		file.Close()
		if err != nil {
			a.t.Fatal(err)
		}
		calls = append(calls, call)
	}
}

// Last returns the newest call.
func (a *Agent) Last() Call {
	a.t.Helper()
	calls := a.Calls()
	if len(calls) == 0 {
		a.t.Fatal("the agent was never started")
	}
	return calls[len(calls)-1]
}

func callFile(dir string, n int) string { return filepath.Join(dir, fmt.Sprint("call-", n)) }
