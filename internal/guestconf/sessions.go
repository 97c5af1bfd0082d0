package guestconf

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"agentbox/internal/safetext"
)

// ActivityVersion is the version of Activity that this release writes and reads.
const ActivityVersion = 1

// MaxSession is the highest number of a session.
const MaxSession = 999

const maxActivityBytes = 256 << 10

// Activity is what `agentbox-guest sessions` prints. The guest chose every string in it.
type Activity struct {
	Version int `json:"version"`
	// CanKeep says that the guest has the program that keeps a session.
	CanKeep  bool      `json:"can_keep"`
	Sessions []Session `json:"sessions"`
	Agents   []Agent   `json:"agents"`
}

// Session is a shell that outlives its terminal.
type Session struct {
	ID int `json:"id"`
	// Branch is what it was opened for. It is empty for the clone itself.
	Branch string `json:"branch"`
	// Program is in the foreground.
	Program string `json:"program"`
}

// Agent is a running Claude Code or Codex.
type Agent struct {
	Name string `json:"name"`
	// Branch is checked out where it works, if any is.
	Branch string `json:"branch"`
	// Session is 0 for an agent that is in none.
	Session int `json:"session"`
}

// String describes the agent in one line that is safe to print.
func (a Agent) String() string {
	text := fmt.Sprintf("%.40s", a.Name)
	if a.Branch != "" {
		text += fmt.Sprintf(" on %.200s", a.Branch)
	}
	if a.Session != 0 {
		text += fmt.Sprintf(" in session %d", a.Session)
	}
	return safetext.Line(text)
}

// DecodeActivity refuses a listing that is too long, cut short or malformed.
func DecodeActivity(r io.Reader) (Activity, error) {
	var activity Activity
	if err := json.NewDecoder(io.LimitReader(r, maxActivityBytes)).Decode(&activity); err != nil {
		return Activity{}, fmt.Errorf("list the sandbox's sessions: %.300s", safetext.Line(err.Error()))
	}
	outOfRange := func(s Session) bool { return s.ID < 1 || s.ID > MaxSession }
	if activity.Version != ActivityVersion || len(activity.Sessions) > MaxSession || len(activity.Agents) > MaxSession ||
		slices.ContainsFunc(activity.Sessions, outOfRange) {
		return Activity{}, fmt.Errorf("the sandbox's list of sessions is malformed, or not of version %d", ActivityVersion)
	}
	return activity, nil
}
