// Package git runs the git program so that nothing in a repository is executed
// or believed: no hook, no file-system monitor, no replaced object.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/safetext"
)

// Repo is the work tree, or bare repository, at a folder.
type Repo struct{ Dir string }

// Error is a git command that failed. Stderr is bounded and escaped.
type Error struct {
	Command  string
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.ExitCode)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// Exited reports whether err is git ending with the given status.
func Exited(err error, code int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.ExitCode == code
}

// Command prepares git for callers that set streams or variables themselves.
// Run it with Run.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	activity.OnHost(ctx, append([]string{"git", "-C", r.Dir}, args...))
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{
		"-C", r.Dir, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
	}, args)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), selectsRepository),
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C")
	// Git removes its lock files on SIGTERM.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// selectsRepository matches the variables that a calling hook or alias leaves
// behind, which would point git away from Repo.Dir.
func selectsRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_PROTOCOL", "GIT_SHALLOW_FILE":
		return true
	}
	return false
}

// Run runs a command made by Repo.Command. A failure is an *Error.
func Run(cmd *exec.Cmd) error {
	var stderr safetext.Tail
	cmd.Stderr = &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Error{Command: subcommand(cmd.Args[1:]), ExitCode: exit.ExitCode(), Stderr: stderr.String()}
	}
	if err != nil {
		return fmt.Errorf("run git: %w", err)
	}
	return nil
}

func subcommand(args []string) string {
	for i := 0; i < len(args); i++ {
		if args[i] == "-c" || args[i] == "-C" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

// Output runs git and returns its standard output without the final line feed.
func (r Repo) Output(ctx context.Context, args ...string) (string, error) {
	var stdout bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdout = &stdout
	err := Run(cmd)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// Do runs git for its effect.
func (r Repo) Do(ctx context.Context, args ...string) error {
	return Run(r.Command(ctx, args...))
}

// Test runs a git command that answers yes with status 0 and no with status 1.
func (r Repo) Test(ctx context.Context, args ...string) (bool, error) {
	err := r.Do(ctx, args...)
	if Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Records runs a git command given -z and returns its NUL-ended records.
func (r Repo) Records(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.Output(ctx, args...)
	if err != nil || out == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}
