package guesttool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"agentbox/internal/gateway"
	"agentbox/internal/logins"
)

func codex() agent {
	return agent{
		name: logins.Codex, baseURLVariable: "OPENAI_BASE_URL",
		dirVariable: "CODEX_HOME", defaultDir: ".codex", memoryFile: "AGENTS.md",
		answerQuestions: answerCodex, launch: launchCodex,
	}
}

func launchCodex(args []string, login gateway.Launch) ([]string, error) {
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
	switch {
	case login.LoggedIn():
		// Both call hosts that a login takes off the allowlist, and would only be waited for.
		argv = slices.Concat(argv, login.Args, []string{"-c", "features.plugins=false", "-c", "analytics.enabled=false"})
	case len(args) == 0 && codexLacksLogin():
		argv = slices.Concat([]string{"sh", "-c", deviceLogin, "sh"}, argv)
	case slices.Equal(args, []string{"login"}):
		args = []string{"login", "--device-auth"}
	}
	return append(argv, args...), nil
}

// deviceLogin comes first because Codex's usual sign-in waits for a browser on this machine.
const deviceLogin = `echo "Sign in with ChatGPT below. For an API key, press Ctrl-C and run on the host: agentbox login codex" >&2
codex login --device-auth && exec "$@"`

func codexLacksLogin() bool {
	dir := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(os.Getenv("HOME"), ".codex"))
	_, err := os.Stat(filepath.Join(dir, "auth.json"))
	var config codexConfig
	text, _ := os.ReadFile(filepath.Join(dir, "config.toml"))
	// Codex explains a damaged file itself.
	return errors.Is(err, fs.ErrNotExist) && toml.Unmarshal(text, &config) == nil &&
		cmp.Or(config.ModelProvider, os.Getenv("OPENAI_API_KEY"), os.Getenv("CODEX_API_KEY")) == ""
}

type codexConfig struct {
	ModelProvider  string                  `toml:"model_provider"`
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
