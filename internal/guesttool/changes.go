package guesttool

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentbox/internal/git"
)

// changes is how a work tree differs from its HEAD. Paths are relative to it.
type changes struct {
	files []string
	// unreadable are the folders among files that Git could not look into.
	unreadable []string
	// repositories are untracked, and Git does not look into them either.
	repositories []string
	// overlooked are the files whose edits Git was told to disregard, edited or not.
	overlooked []string
	// submodules lists those that are checked out.
	submodules []string
}

func readChanges(ctx context.Context, tree git.Repo) (changes, error) {
	var found changes
	if err := found.readIndex(ctx, tree); err != nil {
		return changes{}, err
	}
	var stdout, stderr strings.Builder
	cmd := tree.Command(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if len(found.overlooked) > 0 {
		index, err := copyIndex(ctx, tree, found.overlooked)
		if err != nil {
			return changes{}, err
		}
		defer index.discard()
		cmd.Env = append(cmd.Env, index.variable())
	}
	if err := cmd.Run(); err != nil {
		return changes{}, fmt.Errorf("git status: %s: %w", strings.TrimSpace(stderr.String()), err)
	}
	for record := range strings.SplitSeq(stdout.String(), "\x00") {
		switch path := record[min(len("XY "), len(record)):]; {
		case strings.HasSuffix(path, "/"):
			found.repositories = append(found.repositories, path)
		case path != "":
			found.files = append(found.files, path)
		}
	}
	// Git only warns of these, and would call the tree clean.
	for _, match := range regexp.MustCompile(`could not open directory '(.*)': Permission denied`).FindAllStringSubmatch(stderr.String(), -1) {
		found.unreadable = append(found.unreadable, match[1])
	}
	found.files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(found.files, found.unreadable))))
	return found, nil
}

func (c *changes) readIndex(ctx context.Context, tree git.Repo) error {
	entries, err := tree.Records(ctx, "ls-files", "--stage", "-v", "-z")
	for _, entry := range entries {
		details, path, _ := strings.Cut(entry, "\t")
		// These letters stand for assume-unchanged, skip-worktree and both.
		if strings.ContainsAny(details[:1], "hSs") && exists(filepath.Join(tree.Dir, path)) {
			c.overlooked = append(c.overlooked, path)
		}
		if strings.Contains(details, " 160000 ") && exists(filepath.Join(tree.Dir, path, ".git")) {
			c.submodules = append(c.submodules, path)
		}
	}
	return err
}
