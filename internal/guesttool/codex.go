package guesttool

import (
	"bytes"
	"fmt"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
)

func codex() agent {
	return agent{
		dirVariable: "CODEX_HOME", defaultDir: ".codex", memoryFile: "AGENTS.md",
		answerQuestions: answerCodex, launch: launchCodex,
	}
}

func launchCodex(args []string) ([]string, error) {
	const bypass, noDaemon = "--dangerously-bypass-approvals-and-sandbox", "--no-daemon"
	argv := []string{"codex"}
	// Codex refuses an option that is repeated or contradicted.
	if !hasOption(args, bypass, "--yolo", "--approve-for-me", "--sandbox", "-s", "--ask-for-approval", "-a") {
		argv = append(argv, bypass)
	}
	// The daemon would copy the whole package into the home folder and update it.
	if !hasOption(args, noDaemon) {
		argv = append(argv, noDaemon)
	}
	return append(argv, args...), nil
}

type codexConfig struct {
	CheckForUpdate *bool                   `toml:"check_for_update_on_startup"`
	Projects       map[string]codexProject `toml:"projects"`
}

type codexProject struct {
	TrustLevel string `toml:"trust_level"`
}

// answerCodex adds to the file's text, so that the user's comments and choices stay.
func answerCodex(_, dir string, trusted []string) error {
	return editFile(filepath.Join(dir, "config.toml"), func(text []byte) ([]byte, error) {
		text = withoutByteOrderMark(text)
		var config codexConfig
		if err := toml.Unmarshal(text, &config); err != nil {
			return nil, err
		}
		if config.CheckForUpdate == nil {
			text = append([]byte("check_for_update_on_startup = false\n"), text...)
		}
		missing := map[string]codexProject{}
		for _, folder := range trusted {
			if _, decided := config.Projects[folder]; !decided {
				missing[folder] = codexProject{TrustLevel: "trusted"}
			}
		}
		if len(missing) == 0 {
			return text, nil
		}
		tables, err := toml.Marshal(map[string]map[string]codexProject{"projects": missing})
		if err != nil {
			return nil, err
		}
		// The file may have this header already, and a second one is an error.
		text = fmt.Appendf(bytes.Clone(text), "\n%s", bytes.TrimPrefix(tables, []byte("[projects]\n")))
		return text, toml.Unmarshal(text, &config)
	})
}
