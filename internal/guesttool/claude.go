package guesttool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"agentbox/internal/gateway"
	"agentbox/internal/logins"
)

const claudeDirVariable = "CLAUDE_CONFIG_DIR"

func claude() agent {
	return agent{
		name: logins.Claude, baseURLVariable: "ANTHROPIC_BASE_URL",
		dirVariable: claudeDirVariable, defaultDir: ".claude", memoryFile: "CLAUDE.md",
		answerQuestions: answerClaude, launch: launchClaude,
	}
}

func launchClaude(args []string, _ gateway.Launch) ([]string, error) {
	argv := []string{"claude"}
	if !hasOption(args, "--permission-mode", "--dangerously-skip-permissions") {
		argv = append(argv, "--dangerously-skip-permissions")
	}
	// IS_SANDBOX lets root skip permissions too. The template pins the version.
	return append(argv, args...), errors.Join(os.Setenv("IS_SANDBOX", "1"), os.Setenv("DISABLE_AUTOUPDATER", "1"))
}

func answerClaude(home, dir string, trusted []string) error {
	state := editJSON(filepath.Join(cmp.Or(os.Getenv(claudeDirVariable), home), ".claude.json"), func(state object) error {
		failures := []error{state.update(switchOn, "hasCompletedOnboarding")}
		for _, folder := range trusted {
			failures = append(failures, state.update(switchOn, "projects", folder, "hasTrustDialogAccepted"))
		}
		if key := strings.TrimSpace(os.Getenv("ANTHROPIC_API_KEY")); key != "" {
			// Claude Code remembers a key by its last characters.
			failures = append(failures, state.update(including(key[max(0, len(key)-20):]), "customApiKeyResponses", "approved"))
		}
		return errors.Join(failures...)
	})
	return errors.Join(state, editJSON(filepath.Join(dir, "settings.json"), func(settings object) error {
		return settings.update(switchOn, "skipDangerousModePermissionPrompt")
	}))
}

// object is a JSON object whose unknown members pass through untouched.
type object map[string]json.RawMessage

// change maps a member's value, which is empty if it is absent, to its new one.
type change func(json.RawMessage) (json.RawMessage, error)

func switchOn(json.RawMessage) (json.RawMessage, error) { return json.RawMessage("true"), nil }

func including(item string) change {
	return func(old json.RawMessage) (json.RawMessage, error) {
		var list []string
		if len(old) > 0 {
			if err := json.Unmarshal(old, &list); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
		return json.Marshal(list)
	}
}

func parseObject(text []byte) (object, error) {
	var parsed object
	if len(bytes.TrimSpace(text)) > 0 {
		if err := json.Unmarshal(text, &parsed); err != nil {
			return nil, fmt.Errorf("not a JSON object: %w", err)
		}
	}
	if parsed == nil {
		parsed = object{}
	}
	return parsed, nil
}

// update changes the member at a path, making the objects that lead to it.
func (o object) update(apply change, path ...string) (err error) {
	if len(path) == 1 {
		o[path[0]], err = apply(o[path[0]])
		return err
	}
	inner, err := parseObject(o[path[0]])
	if err == nil {
		err = inner.update(apply, path[1:]...)
	}
	if err != nil {
		return fmt.Errorf("%q: %w", path[0], err)
	}
	o[path[0]], err = json.Marshal(inner)
	return err
}

// editJSON writes only a real change, since a running agent writes the file too.
func editJSON(path string, edit func(object) error) error {
	return editFile(path, func(old []byte) ([]byte, error) {
		document, err := parseObject(withoutByteOrderMark(old))
		if err != nil {
			return nil, err
		}
		if err := edit(document); err != nil {
			return nil, err
		}
		edited, err := json.MarshalIndent(document, "", "  ")
		if sameJSON(old, edited) {
			return old, err
		}
		return append(edited, '\n'), err
	})
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
