package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentbox/gitlayout"
	"agentbox/internal/git"
	"agentbox/internal/statefile"
)

// HostBranches is where a clone has the host's branches.
const HostBranches = "refs/remotes/" + gitlayout.HostRemote + "/"

const fetchLimit = 10 * time.Minute

// FetchHost brings the host's branches up to date. It reports whether the
// repository has a host, which outside a sandbox it need not.
func FetchHost(ctx context.Context, repo git.Repo) (hasHost bool, err error) {
	remotes, err := repo.Output(ctx, "remote")
	if err != nil || !slices.Contains(strings.Fields(remotes), gitlayout.HostRemote) {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	gitDir, err := repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return true, err
	}
	// Runs that start together would fail on each other's ref locks.
	unlock, err := statefile.Lock(ctx, filepath.Join(gitDir, "agentbox-fetch.lock"), nil)
	if err != nil {
		return true, err
	}
	defer unlock()
	if err := repo.Do(ctx, "fetch", "--quiet", "--prune", "--update-shallow", "--no-recurse-submodules", gitlayout.HostRemote); err != nil {
		return true, fmt.Errorf("fetch the host's commits: %w", err)
	}
	return true, nil
}
