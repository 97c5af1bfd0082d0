package servermodes

import (
	"context"
	"fmt"
	"os"

	"github.com/gofrs/flock"

	"agentbox/internal/worktree"
)

// workspace is a folder that one run holds.
type workspace struct {
	dir       string
	temporary bool
	release   func()
}

func (e *Engine) takeWorkspace(ctx context.Context, request Request) (workspace, error) {
	if request.Temporary && request.Workspace == "" && request.Branch == "" {
		dir, err := os.MkdirTemp("", "agentbox-run-")
		return workspace{dir: dir, temporary: true, release: func() { _ = os.RemoveAll(dir) }}, err
	}
	dir, err := e.MakeWorkspace(ctx, request)
	if err != nil {
		return workspace{}, err
	}
	// Locking the folder itself also keeps out the engines of other processes.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	held, err := lock.TryLock()
	if err != nil {
		return workspace{}, fmt.Errorf("lock %s: %w", dir, err)
	}
	if !held {
		return workspace{}, errorf(Busy, "workspace %s is busy with another run", dir)
	}
	return workspace{dir: dir, release: func() { _ = lock.Close() }}, nil
}

// watchChanges notes where the work tree stands, and returns the function that
// lists what has happened since.
func (w workspace) watchChanges(ctx context.Context) func() *Changes {
	// A cancelled run has changes too.
	ctx = context.WithoutCancel(ctx)
	start, startErr := worktree.Head(ctx, w.dir)
	return func() *Changes {
		changes := &Changes{Commits: []Commit{}, Uncommitted: []string{}}
		if startErr != nil {
			changes.Error = startErr.Error()
			return changes
		}
		found, err := worktree.Since(ctx, w.dir, start)
		if err != nil {
			changes.Error = err.Error()
		}
		changes.Branch = found.Branch
		changes.Uncommitted = append(changes.Uncommitted, found.Uncommitted...)
		for _, commit := range found.Commits {
			changes.Commits = append(changes.Commits, Commit(commit))
		}
		return changes
	}
}
