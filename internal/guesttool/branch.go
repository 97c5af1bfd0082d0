package guesttool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/fill"
	"agentbox/internal/guestconf"
	"agentbox/internal/serve"
	"agentbox/internal/worktree"
)

// enterBranch moves this process to the work tree that runs on the branch use too.
func (t Tool) enterBranch(ctx context.Context, branch string) error {
	settings, err := t.settings()
	if err != nil {
		return err
	}
	dir, err := worktree.Ensure(ctx, settings.Workspace, filepath.Join(serve.Environment(os.Environ()).StateDir(), worktree.Folder), branch, "")
	if err != nil {
		return err
	}
	t.settle(ctx, dir)
	return changeDir(dir)
}

// settle gives a new work tree what the clone got when it was made. Whatever
// fails, the user or the agent can mend it there.
func (t Tool) settle(ctx context.Context, dir string) {
	setup := os.Getenv(guestconf.SetupVariable)
	if setup == guestconf.SetupRunning {
		return // The script has called a wrapper, which would wait for the script.
	}
	t.warn(worktree.Settle(ctx, dir, func(top string) {
		t.warn(fill.CheckOut(ctx, top))
		if setup != guestconf.SetupNext {
			t.warn(runSetup(ctx, top, t.Stderr))
		}
	}))
}

// cutBranch takes --branch off the front of an agent's arguments. Later, it could be part of a prompt.
func cutBranch(args []string) (branch string, rest []string, err error) {
	if len(args) == 0 {
		return "", args, nil
	}
	option, branch, joined := strings.Cut(args[0], "=")
	if option != "--branch" {
		return "", args, nil
	}
	if rest = args[1:]; !joined && len(rest) > 0 {
		branch, rest = rest[0], rest[1:]
	}
	if branch == "" {
		return "", nil, exitError{errors.New("--branch needs the name of a branch"), exitUsage}
	}
	return branch, rest, nil
}
