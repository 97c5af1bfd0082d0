package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/gofrs/flock"

	"agentbox/internal/git"
	"agentbox/internal/worktree"
	"agentbox/servermodes/internal/yamlfile"
)

// CheckBranch records a problem with v if Git would refuse name.
func CheckBranch(v yamlfile.Value, name string) {
	if name != "" && (name == "HEAD" || plumbing.NewBranchReferenceName(name).Validate() != nil) {
		v.Failf("Git does not accept %.60q as a branch; use letters, digits, - and /", name)
	}
}

// StartPoint fetches from the host and returns where a new branch starts: at the
// host's base, or else its branch of the same name, or else its counterpart of
// the one checked out at root. For a branch that exists it returns "".
func (s Settings) StartPoint(ctx context.Context, root string) (string, error) {
	if s.Branch == "" {
		return "", nil
	}
	repo := git.Repo{Dir: root}
	has := func(ref string) bool { return repo.Do(ctx, "show-ref", "--verify", "--quiet", ref) == nil }
	if has("refs/heads/" + s.Branch) {
		return "", nil
	}
	if hasHost, err := worktree.FetchHost(ctx, repo); err != nil || !hasHost {
		return s.Base, err
	}
	if s.Base != "" {
		if !has(worktree.HostBranches + s.Base) {
			return "", fmt.Errorf("the host has no branch %q to start from; correct base", s.Base)
		}
		return worktree.HostBranches + s.Base, nil
	}
	current, err := repo.Output(ctx, "branch", "--show-current")
	for _, name := range []string{s.Branch, current} {
		if has(worktree.HostBranches + name) {
			return worktree.HostBranches + name, nil
		}
	}
	return "", err
}

// RemoveWorkTree deletes the linked work tree around dir, unless it is in use,
// has left the branch or holds uncommitted work. The branch stays.
func RemoveWorkTree(ctx context.Context, dir, branch string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if held, err := lock.TryLock(); !held {
		return cmp.Or(err, errors.New("a run is using it"))
	}
	defer lock.Close()
	repo := git.Repo{Dir: dir}
	place, err := repo.Output(ctx, "rev-parse", "--show-toplevel", "--symbolic-full-name", "HEAD")
	if err != nil {
		return err
	}
	top, onBranch := strings.CutSuffix(place, "\nrefs/heads/"+branch)
	if !onBranch {
		return errors.New("it has left its branch")
	}
	return repo.Do(context.WithoutCancel(ctx), "worktree", "remove", "--", top)
}
