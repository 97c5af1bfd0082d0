package worktree

import (
	"context"
	"strings"

	"agentbox/internal/git"
)

const maxListed = 1000

// Changes is what has happened in a work tree. Each list stops at 1,000.
type Changes struct {
	// Branch is empty on a detached HEAD.
	Branch string
	// Commits are oldest first.
	Commits     []Commit
	Uncommitted []string
}

// Commit is a commit's id and the first line of its message.
type Commit struct{ ID, Subject string }

// Head returns the commit that dir has checked out, or "" before the first one.
func Head(ctx context.Context, dir string) (string, error) {
	id, err := git.Repo{Dir: dir}.Output(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
	if git.Exited(err, 1) {
		return "", nil
	}
	return id, err
}

// Since lists the commits after start that no remote has, and the files that are not committed.
func Since(ctx context.Context, dir, start string) (Changes, error) {
	var changes Changes
	repo := git.Repo{Dir: dir}
	records, err := repo.Records(ctx, "status", "--porcelain=v2", "--branch", "--no-renames", "--untracked-files=normal", "-z")
	if err != nil {
		return changes, err
	}
	var head string
	for _, record := range records {
		if id, ok := strings.CutPrefix(record, "# branch.oid "); ok && id != "(initial)" {
			head = id
		} else if name, ok := strings.CutPrefix(record, "# branch.head "); ok && name != "(detached)" {
			changes.Branch = name
		} else if path := statusPath(record); path != "" && len(changes.Uncommitted) < maxListed {
			changes.Uncommitted = append(changes.Uncommitted, path)
		}
	}
	if head == start || head == "" {
		return changes, nil
	}
	args := []string{"log", "-z", "--reverse", "--max-count=1000", "--no-show-signature", "--format=%H %s", head, "--not", "--remotes"}
	if start != "" {
		args = append(args, start)
	}
	records, err = repo.Records(ctx, append(args, "--")...)
	for _, record := range records {
		id, subject, _ := strings.Cut(record, " ")
		changes.Commits = append(changes.Commits, Commit{ID: id, Subject: subject})
	}
	return changes, err
}

// statusPath returns the path in a record of git status, which is its last field.
func statusPath(record string) string {
	kind, _, _ := strings.Cut(record, " ")
	count := map[string]int{"1": 9, "u": 11, "?": 2}[kind]
	if fields := strings.SplitN(record, " ", count); count > 0 && len(fields) == count {
		return fields[count-1]
	}
	return ""
}
