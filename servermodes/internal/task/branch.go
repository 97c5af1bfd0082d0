package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/gofrs/flock"

	"agentbox/internal/git"
	"agentbox/internal/statefile"
	"agentbox/servermodes/internal/yamlfile"
)

const (
	hostRemote   = "host"
	hostBranches = "refs/remotes/" + hostRemote + "/"
	fetchLimit   = 10 * time.Minute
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
	remotes, err := repo.Output(ctx, "remote")
	if err != nil || !slices.Contains(strings.Fields(remotes), hostRemote) {
		return s.Base, err
	}
	if err := fetchHost(ctx, repo); err != nil {
		return "", fmt.Errorf("fetch the host's commits: %w", err)
	}
	if s.Base != "" {
		if !has(hostBranches + s.Base) {
			return "", fmt.Errorf("the host has no branch %q to start from; correct base", s.Base)
		}
		return hostBranches + s.Base, nil
	}
	current, err := repo.Output(ctx, "branch", "--show-current")
	for _, name := range []string{s.Branch, current} {
		if has(hostBranches + name) {
			return hostBranches + name, nil
		}
	}
	return "", err
}

func fetchHost(ctx context.Context, repo git.Repo) error {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	gitDir, err := repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	// Jobs that fire together would fail on each other's ref locks.
	unlock, err := statefile.Lock(ctx, filepath.Join(gitDir, "agentbox-fetch.lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	return repo.Do(ctx, "fetch", "--quiet", "--prune", "--update-shallow", "--no-recurse-submodules", hostRemote)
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
