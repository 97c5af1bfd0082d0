// Package task holds what a Telegram chat and a cron job have in common: their
// settings, their branches and the account of a run.
package task

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/yamlfile"
)

// Settings are the keys that both files have.
type Settings struct {
	Agent, Model, Effort, Thinking   string
	SystemPrompt, AppendSystemPrompt string
	Workspace, Branch, Base          string
}

// Read lays a mapping over the settings. More has the readers of its other keys.
func (s *Settings) Read(mapping yamlfile.Value, more yamlfile.Fields) {
	inherited, ownModel := *s, false
	fields := yamlfile.Fields{
		"agent":                func(v yamlfile.Value) { s.Agent = agentName(v) },
		"model":                func(v yamlfile.Value) { s.Model, ownModel = modelName(v), true },
		"effort":               func(v yamlfile.Value) { s.Effort = effortLevel(v) },
		"thinking":             func(v yamlfile.Value) { s.Thinking = effortLevel(v) },
		"system_prompt":        func(v yamlfile.Value) { s.SystemPrompt = v.Text() },
		"append_system_prompt": func(v yamlfile.Value) { s.AppendSystemPrompt = v.Text() },
		"workspace":            func(v yamlfile.Value) { s.Workspace = subfolder(v) },
		"branch":               func(v yamlfile.Value) { s.Branch = v.Word() },
		"base":                 func(v yamlfile.Value) { s.Base = branchName(v) },
	}
	for key, read := range more {
		fields[key] = read
	}
	mapping.Mapping(fields)
	// One agent's model means nothing to the other.
	if !ownModel && cmp.Or(s.Agent, servermodes.Claude) != cmp.Or(inherited.Agent, servermodes.Claude) {
		s.Model = ""
	}
}

// Request is a run with these settings.
func (s Settings) Request(prompt string) servermodes.Request {
	return servermodes.Request{
		Prompt: prompt, Agent: s.Agent, Model: s.Model, Effort: cmp.Or(s.Thinking, s.Effort),
		SystemPrompt: s.SystemPrompt, AppendSystemPrompt: s.AppendSystemPrompt,
		Workspace: s.Workspace, Branch: s.Branch,
	}
}

func agentName(v yamlfile.Value) string {
	name := strings.ToLower(v.Word())
	if !slices.Contains([]string{"", servermodes.Claude, servermodes.Codex}, name) {
		v.Failf("unknown agent %.60q; use claude or codex", name)
	}
	return name
}

// IsModelName reports whether the engine would pass a name on to an agent.
func IsModelName(name string) bool {
	return !strings.HasPrefix(name, "-") && len(strings.Fields(name)) <= 1
}

func modelName(v yamlfile.Value) string {
	name := v.Word()
	if !IsModelName(name) {
		v.Failf("%.60q is not a model's name; write one word, like sonnet", name)
	}
	return name
}

func effortLevel(v yamlfile.Value) string {
	level := strings.ToLower(v.Word())
	if _, err := agent.Effort(level); err != nil {
		v.Failf("%v", err)
	}
	return level
}

func subfolder(v yamlfile.Value) string {
	path := v.Word()
	if filepath.IsAbs(path) || slices.Contains(strings.Split(path, "/"), "..") {
		v.Failf("%.60q is outside the project; name a folder in it, like docs, or . for its top", path)
	}
	return path
}

func branchName(v yamlfile.Value) string {
	name := v.Word()
	CheckBranch(v, name)
	return name
}
