package servermodes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/statefile"
	"agentbox/servermodes/internal/agent"
)

const sessionVersion = 1

// sessionRecord is a caller's last conversation, or a conversation's usage so far.
type sessionRecord struct {
	Version   int    `json:"version"`
	SessionID string `json:"session_id"`
	Usage     Usage  `json:"usage,omitempty"`
}

func (e *Engine) sessionFile(key ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(key, "\x00")))
	return filepath.Join(e.config.StateDir, "sessions", hex.EncodeToString(sum[:16])+".json")
}

// Losing a record costs a conversation's context, which is not worth failing a run for.
func (e *Engine) readSession(path string) sessionRecord {
	record, err := statefile.Read[sessionRecord](path, sessionVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.config.Log.Warn("cannot read a session record", "error", err)
	}
	return record
}

// writeSession does not wait for the disk, as the agent does not for the conversation itself.
func (e *Engine) writeSession(path string, record sessionRecord) {
	record.Version = sessionVersion
	text, err := json.Marshal(record)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", text, 0o600))
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		e.config.Log.Warn("cannot save a session record", "error", err)
	}
}

func (j *job) callerFile() string { return j.engine.sessionFile(j.Agent, j.workspace.dir, j.Caller) }

func (j *job) lastSession() string { return j.engine.readSession(j.callerFile()).SessionID }

func (j *job) rememberSession(id string) {
	if id != "" && j.Caller != "" && !j.workspace.temporary && id != j.lastSession() {
		j.engine.writeSession(j.callerFile(), sessionRecord{SessionID: id})
	}
}

func (j *job) usageSinceLastTurn(outcome agent.Outcome) Usage {
	path := j.engine.sessionFile(j.Agent, outcome.SessionID)
	before := j.engine.readSession(path).Usage
	j.engine.writeSession(path, sessionRecord{SessionID: outcome.SessionID, Usage: outcome.Usage})
	return agent.AddUsage(outcome.Usage, before, -1)
}
