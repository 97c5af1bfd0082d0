package guesttool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/fill"
	"agentbox/internal/git"
	"agentbox/internal/serve"
	"agentbox/internal/worktree"
)

// enterBranch moves this process to the work tree that runs on the branch use too.
func (t Tool) enterBranch(ctx context.Context, branch string) error {
	settings, err := t.settings()
	if err != nil {
		return err
	}
	clone := git.Repo{Dir: settings.Workspace}
	isNew := clone.Do(ctx, "show-ref", "--verify", "--quiet", localBranches+branch) != nil
	if isNew {
		// The host may have made it since the last fetch.
		t.warn(fetchHost(ctx, clone))
	}
	dir, err := worktree.Ensure(ctx, clone.Dir, filepath.Join(serve.Environment(os.Environ()).StateDir(), worktree.Folder), branch, "")
	if err != nil {
		return err
	}
	if isNew {
		t.warn(fill.CheckOut(ctx, dir))
	}
	return changeDir(dir)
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
