// Package worktree gives each branch a work tree of its own, so that agents can
// commit in parallel, and lists what they did there.
package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"agentbox/internal/git"
	"agentbox/internal/statefile"
)

// Folder is the name, in a state folder, of the one that holds the work trees.
const Folder = "worktrees"

// ErrUnusable marks a branch or base that the caller has to change.
var ErrUnusable = errors.New("cannot use branch")

// Ensure returns the folder that corresponds to dir in the work tree of a branch.
// If the branch is checked out nowhere, its work tree is made under home. A new
// branch starts at base, which is the host's newest if it has such a branch. With
// no base it starts at the host's branch of its own name, or else at dir's HEAD.
func Ensure(ctx context.Context, dir, home, branch, base string) (string, error) {
	repo := git.Repo{Dir: dir}
	if !isBranchName(ctx, repo, branch) {
		return "", fmt.Errorf("%w %q: Git does not accept that name", ErrUnusable, branch)
	}
	place, err := repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix")
	if err != nil {
		return "", fmt.Errorf("%w %q: %w", ErrUnusable, branch, err)
	}
	gitDir, prefix, _ := strings.Cut(place, "\n")
	// Git fails on a work tree that another command is still adding.
	unlock, err := statefile.Lock(ctx, filepath.Join(gitDir, "agentbox-worktrees.lock"), nil)
	if err != nil {
		return "", err
	}
	defer unlock()

	tree, err := find(ctx, repo, branch)
	if err == nil && tree == "" {
		// Half a checkout would look like deleted files, so this is never cut short.
		tree, err = add(context.WithoutCancel(ctx), repo, freePath(home, gitDir, branch), branch, base)
	}
	if err != nil {
		return "", err
	}
	dir = filepath.Join(tree, prefix)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func isBranchName(ctx context.Context, repo git.Repo, branch string) bool {
	if branch == "HEAD" || branch == "@" || len(branch) > 200 || strings.HasPrefix(branch, "-") || strings.HasPrefix(branch, "refs/") {
		return false
	}
	return repo.Do(ctx, "check-ref-format", "refs/heads/"+branch) == nil
}

// find returns the work tree that has the branch checked out, or "".
func find(ctx context.Context, repo git.Repo, branch string) (string, error) {
	records, err := repo.Records(ctx, "worktree", "list", "--porcelain", "-z")
	var tree string
	for _, record := range records {
		if path, ok := strings.CutPrefix(record, "worktree "); ok {
			tree = path
		}
		if record != "branch refs/heads/"+branch {
			continue
		}
		if _, err := os.Stat(filepath.Join(tree, ".git")); err != nil {
			return "", repo.Do(ctx, "worktree", "prune")
		}
		return tree, nil
	}
	return "", err
}

// freePath is readable, and differs for names that read alike. An agent may have
// switched an earlier work tree of the branch to another one.
func freePath(home, gitDir, branch string) string {
	readable := strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '-'
	}, branch)
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", gitDir, branch, n))
		path := filepath.Join(home, fmt.Sprintf("%.40s-%x", readable, sum[:4]))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func hasRef(ctx context.Context, repo git.Repo, ref string) bool {
	return repo.Do(ctx, "show-ref", "--verify", "--quiet", ref) == nil
}

func add(ctx context.Context, repo git.Repo, path, branch, base string) (string, error) {
	args := []string{"worktree", "add", "--quiet", "--", path, branch}
	if !hasRef(ctx, repo, "refs/heads/"+branch) {
		// Whoever names the host's ref has fetched it.
		if !strings.HasPrefix(base, HostBranches) {
			if _, err := FetchHost(ctx, repo); err != nil {
				return "", err
			}
		}
		if hosts := HostBranches + cmp.Or(base, branch); hasRef(ctx, repo, hosts) {
			base = hosts
		}
		base = cmp.Or(base, "HEAD")
		start, err := repo.Output(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", base+"^{commit}")
		if err != nil {
			return "", fmt.Errorf("%w %q: there is no commit %q to start it from", ErrUnusable, branch, base)
		}
		args = []string{"worktree", "add", "--quiet", "-b", branch, "--", path, start}
	}
	if err := repo.Do(ctx, args...); err != nil {
		return "", fmt.Errorf("%w %q: %w", ErrUnusable, branch, err)
	}
	_, mark := newMark(path)
	return path, os.WriteFile(mark, nil, 0o600)
}
