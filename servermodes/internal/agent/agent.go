// Package agent knows how to start each coding agent without a terminal, and
// how to read what it prints.
package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Turn is one prompt, with the options that apply to it.
type Turn struct {
	Prompt, Model, Effort            string
	SystemPrompt, AppendSystemPrompt string
	Images                           [][]byte
	// Tools is nil for all of them.
	Tools, ExtraArgs []string
	Schema           json.RawMessage
	Resume           string
	Continue         bool
}

// Launch is what follows the agent's name on its command line, and its input.
type Launch struct {
	Args, Env []string
	Stdin     string
}

// Outcome is what an agent reported by the time it ended.
type Outcome struct {
	Text, SessionID string
	// Structured is the agent's own answer to Turn.Schema.
	Structured json.RawMessage
	Usage      map[string]json.RawMessage
	// UsageIsCumulative says that Usage includes the session's earlier turns.
	UsageIsCumulative bool
	// Complete says that the agent reached the end of its turn.
	Complete, Truncated bool
	// Failure is the error that the agent reported, whatever its exit code.
	Failure string
	// UnknownSession says that Turn.Resume named nothing, so nothing was done.
	UnknownSession bool
}

// Adapter is one agent's command line and output format.
type Adapter interface {
	// Check refuses an option that the agent would ignore.
	Check(Turn) error
	Launch(Turn, *Scratch) (Launch, error)
	NewParser() Parser
	// Interactive returns the arguments of a session on a terminal. The turn's prompt is unused.
	Interactive(Turn, Place, *Scratch) ([]string, error)
	// IsUtility reports whether the arguments are one of the agent's commands that hold no conversation.
	IsUtility(args []string) bool
	// Clear deletes the conversations that were held in a folder.
	Clear(Place) error
}

// Parser reads the output of one Launch.
type Parser interface {
	// Parse takes a JSON object, and returns its type and the words that it adds.
	Parse(record []byte) (kind, text string)
	Outcome(stderr string) Outcome
}

// Named returns the adapter of an agent.
func Named(name string) (Adapter, error) {
	switch name {
	case "claude":
		return claude{}, nil
	case "codex":
		return codex{}, nil
	}
	return nil, fmt.Errorf("unknown agent %q: use claude or codex", name)
}

// Effort returns the level that both agents take, or "" for their default.
func Effort(level string) (string, error) {
	switch name := strings.ToLower(strings.TrimSpace(level)); name {
	case "", "off", "none":
		return "", nil
	case "minimal":
		return "low", nil
	case "low", "medium", "high", "xhigh", "max":
		return name, nil
	}
	return "", fmt.Errorf("unknown effort level %q: use off, none, minimal, low, medium, high, xhigh or max", level)
}

// Paragraphs joins the texts that are not blank, with an empty line between them.
func Paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return strings.TrimSpace(text) == "" }), "\n\n")
}

// AddUsage adds sign times each top-level number of more to that of total. Any
// other value keeps the first one seen.
func AddUsage(total, more map[string]json.RawMessage, sign float64) map[string]json.RawMessage {
	if total == nil {
		return more
	}
	sum := maps.Clone(total)
	for name, value := range more {
		a, errA := strconv.ParseFloat(string(sum[name]), 64)
		b, errB := strconv.ParseFloat(string(value), 64)
		if errA == nil && errB == nil {
			sum[name] = strconv.AppendFloat(nil, max(a+sign*b, 0), 'f', -1, 64)
		} else if sum[name] == nil {
			sum[name] = value
		}
	}
	return sum
}

func schemaInstruction(schema json.RawMessage) string {
	if len(schema) == 0 {
		return ""
	}
	return "Your final message must be one JSON value and nothing else. It must match this JSON Schema:\n" + string(schema)
}

// Scratch is a private folder for the texts that must stay off a command line.
// It is made when the first file is written.
type Scratch struct{ dir string }

func (s *Scratch) write(name, text string) (path string, err error) {
	if s.dir == "" {
		if s.dir, err = os.MkdirTemp("", "agentbox-prompt-"); err != nil {
			return "", err
		}
	}
	path = filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// Remove deletes the folder.
func (s *Scratch) Remove() { _ = os.RemoveAll(s.dir) }
