// Package jobs keeps track of the server and the runs that the host starts in a
// guest, and holds the messages by which it does so.
package jobs

import (
	"encoding/json"
	"time"
)

// Version is the format of a Spec and of a Job's record.
const Version = 1

// ServerID names a guest's one server among its jobs.
const ServerID = "server"

// Spec is a job to start. It travels on standard input, which no process list shows.
type Spec struct {
	Version int `json:"version"`
	// Env is laid over the guest's own variables.
	Env   []string `json:"env"`
	Files []File   `json:"files,omitempty"`
	// Run is nil for the server.
	Run     *Run   `json:"run,omitempty"`
	CronJob string `json:"cron_job,omitempty"`
	// Tethered cancels the job when its standard input ends, as it does with the host's command.
	Tethered bool `json:"tethered,omitempty"`
}

// File is a server's settings file. Variable gets the path of its copy in the guest.
type File struct {
	Variable string `json:"variable"`
	Name     string `json:"name"`
	Content  []byte `json:"content"`
}

// The formats of a run's output.
const (
	Text       = "text"
	JSON       = "json"
	StreamJSON = "stream-json"
)

// Run is the options of `agentbox run`.
type Run struct {
	Prompt             string          `json:"prompt"`
	Format             string          `json:"format"`
	Agent              string          `json:"agent"`
	Workspace          string          `json:"workspace"`
	Branch             string          `json:"branch"`
	Base               string          `json:"base"`
	Model              string          `json:"model"`
	Effort             string          `json:"effort"`
	SystemPrompt       string          `json:"system_prompt"`
	AppendSystemPrompt string          `json:"append_system_prompt"`
	Schema             json.RawMessage `json:"schema,omitempty"`
	Resume             string          `json:"resume"`
	NoContinue         bool            `json:"no_continue"`
	Timeout            time.Duration   `json:"timeout"`
	Args               []string        `json:"args"`
}

// State is how a job stands.
type State string

// A job is Interrupted if its process went without a word, as when the VM stops.
const (
	Running     State = "running"
	Ended       State = "ended"
	Interrupted State = "interrupted"
)

// Job is a server or a run.
type Job struct {
	ID       string    `json:"id"`
	State    State     `json:"state"`
	Detached bool      `json:"detached"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	// ExitCode counts once the job has Ended.
	ExitCode int    `json:"exit_code"`
	Agent    string `json:"agent"`
	// Branch and Title, which is the start of the prompt, are a run's.
	Branch string `json:"branch,omitempty"`
	Title  string `json:"title,omitempty"`
	// Port, which is in the guest, and Restarts are the server's.
	Port     uint16 `json:"guest_port,omitempty"`
	Restarts int    `json:"restarts,omitempty"`
}

// Listing is all that a guest runs or has run for the host.
type Listing struct {
	Jobs       []Job         `json:"jobs"`
	FailedCron []CronFailure `json:"failed_cron_jobs"`
	Warning    string        `json:"warning,omitempty"`
}

// CronFailure is a scheduled job whose last run went wrong.
type CronFailure struct {
	Job     string `json:"job"`
	FiredAt string `json:"fired_at"`
	Status  string `json:"status"`
}

// Receipt is what a run did.
type Receipt struct {
	ExitCode     int       `json:"exit_code"`
	Started      time.Time `json:"started"`
	Ended        time.Time `json:"ended"`
	SessionID    string    `json:"session_id"`
	InputTokens  int64     `json:"input_tokens"`
	OutputTokens int64     `json:"output_tokens"`
	Branch       string    `json:"branch"`
	// Commits are the first few of CommitCount, each as a short id and a subject.
	Commits     []string `json:"commits"`
	CommitCount int      `json:"commit_count"`
	Uncommitted int      `json:"uncommitted"`
	// ChangesError says why the commits could not be listed.
	ChangesError string `json:"changes_error,omitempty"`
}

// Staged is an interactive run that is ready to start.
type Staged struct {
	// File holds its command line and variables.
	File string `json:"file"`
	Dir  string `json:"dir"`
	Head string `json:"head"`
}
