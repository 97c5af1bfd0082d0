package guesttool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"agentbox/briefing"
	"agentbox/gitlayout"
	"agentbox/internal/gateway"
	"agentbox/internal/guestconf"
	"agentbox/internal/logins"
	"agentbox/internal/statefile"
)

// agent is what differs between the coding agents.
type agent struct {
	name logins.Agent
	// baseURLVariable, if the user sets it, chooses a provider other than the host's gateway.
	baseURLVariable string
	dirVariable     string // moves the agent's folder
	defaultDir      string // under the home folder
	memoryFile      string // in the agent's folder
	// answerQuestions saves the answers to a first run's questions.
	answerQuestions func(home, dir string, trusted []string) error
	// launch prepares the environment and returns the whole command line.
	launch func(args []string, login gateway.Launch) ([]string, error)
}

func (t Tool) wrapper(name string, a agent) *cobra.Command {
	return &cobra.Command{
		Use: name, DisableFlagParsing: true, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return t.startAgent(cmd.Context(), a, args) },
	}
}

func (t Tool) startAgent(ctx context.Context, a agent, args []string) error {
	settings, err := t.settings()
	if err != nil {
		return err
	}
	if err := gitlayout.Assert(ctx, settings.Workspace, settings.HostURL); err != nil {
		return fmt.Errorf("%w\nthe agent was not started; mend the clone, then try again", err)
	}
	branch, args, err := cutBranch(args)
	if err == nil && branch != "" {
		err = t.enterBranch(ctx, branch)
	}
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil || dir == "/" || dir == os.Getenv("HOME") {
		dir = settings.Workspace
		if err := changeDir(dir); err != nil {
			return err
		}
	}
	t.settle(ctx, dir)
	if err := dropHostKeys(); err != nil {
		return err
	}
	login, err := useHostLogin(ctx, settings, a)
	if err != nil {
		return err
	}
	if err := t.brief(ctx, settings, dir, a); err != nil {
		return err
	}
	argv, err := a.launch(args, login)
	if err != nil {
		return err
	}
	t.warn(sessions().NoteAgent(a.name, dir))
	return t.become(argv)
}

// useHostLogin points this process's environment at the gateway, if the host holds a login for the agent.
func useHostLogin(ctx context.Context, settings guestconf.Settings, a agent) (gateway.Launch, error) {
	if settings.Gateway == "" || os.Getenv(a.baseURLVariable) != "" {
		return gateway.Launch{}, nil
	}
	login, err := gateway.Prepare(ctx, settings.Gateway, a.name)
	if err != nil || !login.LoggedIn() {
		return login, err
	}
	return login, setEnvironment(login.Environ(os.Environ()))
}

func setEnvironment(environment []string) (err error) {
	os.Clearenv()
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// dropHostKeys removes the placeholders for which sbx's proxy would put in a
// key of the host's. They also keep an agent from using its own login. Any
// other key is here because the user put it here.
func dropHostKeys() error {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "proxy-managed" {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// brief is setUpAgents with the clone's state as it is now.
func (t Tool) brief(ctx context.Context, settings guestconf.Settings, workDir string, agents ...agent) error {
	text, err := t.briefing(ctx, settings)
	if err != nil {
		return err
	}
	return t.setUpAgents(ctx, settings, text, workDir, agents...)
}

// setUpAgents briefs the agents and has them trust the clone and workDir.
func (t Tool) setUpAgents(ctx context.Context, settings guestconf.Settings, text, workDir string, agents ...agent) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	var failures []error
	for _, a := range agents {
		dir := cmp.Or(os.Getenv(a.dirVariable), filepath.Join(home, a.defaultDir))
		memory := filepath.Join(dir, a.memoryFile)
		if isInside(settings.Workspace, memory) {
			t.warn(fmt.Errorf("%s lies in the project, so the briefing is not written there; the agent can read it with: %s", memory, guestconf.Orient))
			continue
		}
		unlock, err := statefile.Lock(ctx, filepath.Join(dir, ".agentbox.lock"), nil)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		failures = append(failures, editFile(memory, func(old []byte) ([]byte, error) {
			return []byte(briefing.Merge(string(old), text)), nil
		}))
		// At worst the agent asks its questions, or explains its damaged file itself.
		t.warn(a.answerQuestions(home, dir, []string{realPath(settings.Workspace), realPath(workDir)}))
		unlock()
	}
	return errors.Join(failures...)
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

func isInside(dir, path string) bool {
	path, err := filepath.Abs(path)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(realPath(dir), realPath(path))
	return err == nil && filepath.IsLocal(relative)
}

// editFile replaces a user's file atomically, if edit changes it. A missing
// file counts as empty, and a link stays a link.
func editFile(path string, edit func(old []byte) ([]byte, error)) error {
	path = realPath(path)
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	edited, err := edit(old)
	if err != nil {
		return fmt.Errorf("%s is left as it is: %w", path, err)
	}
	if bytes.Equal(old, edited) {
		return nil
	}
	return renameio.WriteFile(path, edited, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

func withoutByteOrderMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// hasOption reports whether the options before any "--" include one of names.
func hasOption(args []string, names ...string) bool {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		for _, name := range names {
			if arg == name || strings.HasPrefix(arg, name+"=") {
				return true
			}
		}
	}
	return false
}
