package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Place is the folder that an agent works in, and its environment.
type Place struct {
	Dir string
	Env []string
}

// home returns the agent's own folder, which a variable may move.
func (p Place) home(variable, name string) string {
	values := map[string]string{}
	for _, entry := range p.Env {
		key, value, _ := strings.Cut(entry, "=")
		values[key] = value
	}
	return cmp.Or(values[variable], filepath.Join(values["HOME"], name))
}

// claudeTranscripts returns the files of the conversations in a folder.
func claudeTranscripts(place Place) []string {
	// Claude Code cuts a longer name here, and adds a hash.
	const longestName = 200
	pattern := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(place.Dir, "-")
	if len(pattern) > longestName {
		pattern = pattern[:longestName] + "-*"
	}
	// Folders such as a/b and a-b get the same name.
	return slices.DeleteFunc(glob(place.home("CLAUDE_CONFIG_DIR", ".claude"), "projects/"+pattern+"/*.jsonl"), func(path string) bool {
		dir := findRecord(path, func(r transcriptRecord) string { return r.Dir })
		return dir != "" && dir != place.Dir
	})
}

// claudeCanContinue reports whether --continue would find a conversation on a
// terminal, where it passes over those of -p and fails if none is left.
func claudeCanContinue(place Place) bool {
	return slices.ContainsFunc(claudeTranscripts(place), func(path string) bool {
		return findRecord(path, func(r transcriptRecord) string { return r.Entrypoint }) == "cli"
	})
}

func (claude) Clear(place Place) (err error) {
	for _, path := range claudeTranscripts(place) {
		// The folder beside it holds its subagents' transcripts.
		err = errors.Join(err, os.Remove(path), os.RemoveAll(strings.TrimSuffix(path, ".jsonl")))
	}
	return err
}

func (codex) Clear(place Place) (err error) {
	for _, path := range glob(place.home("CODEX_HOME", ".codex"), "sessions/*/*/*/rollout-*.jsonl") {
		if findRecord(path, func(r transcriptRecord) string { return r.Payload.Dir }) == place.Dir {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func glob(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path)[0] == '.' })
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

type transcriptRecord struct {
	Dir        string `json:"cwd"`
	Entrypoint string `json:"entrypoint"`
	Payload    struct {
		Dir string `json:"cwd"`
	} `json:"payload"`
}

// findRecord returns a field from the first record of a transcript that has it.
func findRecord(path string, field func(transcriptRecord) string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for records := json.NewDecoder(file); ; {
		var record transcriptRecord
		err := records.Decode(&record)
		if _, otherShape := errors.AsType[*json.UnmarshalTypeError](err); field(record) != "" || err != nil && !otherShape {
			return field(record)
		}
	}
}
