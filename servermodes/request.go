package servermodes

import (
	"encoding/json"
	"io"
	"time"
)

// The agents that a Config or a Request can name.
const (
	Claude = "claude"
	Codex  = "codex"
)

// Request is one task for an agent. Only Prompt is required. An option that the
// agent cannot honour is refused with BadOption.
type Request struct {
	Prompt string
	// Images are PNG, JPEG, GIF or WebP files that the model sees with the prompt.
	Images [][]byte
	// Agent is Claude or Codex. Empty means the engine's own.
	Agent string

	// Workspace is a folder under the root, made on demand.
	Workspace string
	// Branch moves the root to that branch's own worktree. A new branch starts
	// at Base, by default the root's HEAD.
	Branch, Base string
	// Temporary runs in an empty private folder, which is removed afterwards.
	// It applies only when Workspace and Branch are empty.
	Temporary bool

	Model string
	// Effort is low, medium, high, xhigh or max. Minimal means low; empty, off
	// and none keep the agent's default.
	Effort                           string
	SystemPrompt, AppendSystemPrompt string
	// Tools limits the agent's own tools. Nil means all of them, and an empty
	// list none. Codex cannot limit them.
	Tools []string
	// ExtraArgs go to the agent, if Config.AllowedArgs has their options.
	ExtraArgs []string

	// Resume is the session to go on with. It beats Continue.
	Resume string
	// Continue goes on with Caller's last conversation in the workspace. With
	// no Caller it takes the newest there, whoever had it.
	Continue bool
	Caller   string

	// Schema is a JSON Schema that the answer must match.
	Schema json.RawMessage
	// Check judges the answer's text, after Schema. An answer that either one
	// rejects goes back to the agent with the reason, up to three times.
	Check func(answer string) error

	// Timeout covers the wait in the queue and every attempt. Zero means the
	// engine's own, and a negative one has passed already.
	Timeout time.Duration

	// OnEvent gets each record as the agent prints it, on one goroutine, and is
	// not called after Wait returns. The agent waits while it blocks.
	OnEvent func(Event)
	// Stdout and Stderr get a copy of the agent's output.
	Stdout, Stderr io.Writer
	// KeepEvents and KeepStdout fill those fields of the Result. A run that
	// would keep more than MaxOutputBytes ends with AgentFailed.
	KeepEvents, KeepStdout bool
	// ListChanges fills Result.Changes without a Branch too.
	ListChanges bool
}

// Event is one record of the agent's own event stream, in claudebox's envelope.
type Event struct {
	Sequence int             `json:"sequence"`
	Attempt  int             `json:"attempt"`
	Backend  string          `json:"backend"`
	Type     string          `json:"eventType"`
	Record   json.RawMessage `json:"event"`
	// Text is what the record adds to the agent's words, often nothing. Joined,
	// the pieces give all its messages with a blank line between them.
	Text string `json:"-"`
}

// Result is what a run produced, whether or not it succeeded.
type Result struct {
	RunID, Agent string
	// Workspace is absolute, with links resolved.
	Workspace string
	// ExitCode is the agent's, or minus the signal that ended it. It is 124 after
	// a timeout, -9 after cancellation, 127 without an agent, and at least 1 when
	// the agent reported a failure.
	ExitCode int
	// Text is the agent's final message.
	Text string
	// Truncated says that the model stopped at its output limit.
	Truncated bool
	// JSON is the answer that matched Request.Schema.
	JSON      json.RawMessage
	SessionID string
	// Usage is summed over the attempts.
	Usage    Usage
	Attempts []Attempt
	Events   []Event
	// Stdout and Stderr are the last attempt's. Stderr is the end of it, and
	// holds the reason for a failure.
	Stdout, Stderr string
	Changes        *Changes
}

// Usage is the agent's own account of the tokens that it used.
type Usage map[string]json.RawMessage

// InputTokens is zero if the agent did not report it.
func (u Usage) InputTokens() int64 { return u.count("input_tokens") }

// OutputTokens is zero if the agent did not report it.
func (u Usage) OutputTokens() int64 { return u.count("output_tokens") }

func (u Usage) count(name string) (n int64) {
	if json.Unmarshal(u[name], &n) != nil {
		return 0
	}
	return n
}

// Attempt is one start of the agent, in claudebox's shape.
type Attempt struct {
	Index    int   `json:"index"`
	Usage    Usage `json:"usage"`
	ExitCode int   `json:"exitCode"`
	// ParseError is why the answer was rejected, or nil.
	ParseError *string `json:"parseError"`
}

// Changes is what a run did to its Git work tree. Each list stops at 1,000.
type Changes struct {
	Branch string `json:"branch"`
	// Commits are the run's own, oldest first.
	Commits []Commit `json:"commits"`
	// Uncommitted are the paths that differ from HEAD afterwards.
	Uncommitted []string `json:"uncommitted"`
	// Error says why the lists could not be made.
	Error string `json:"changesError,omitempty"`
}

// Commit is a commit that a run made.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}
