package guesttool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/git"
)

// scratchIndex is a copy of a work tree's index, in a temporary folder.
type scratchIndex struct {
	tree git.Repo
	file string
}

// copyIndex makes a copy in which Git no longer overlooks the given files.
func copyIndex(ctx context.Context, tree git.Repo, overlooked []string) (scratchIndex, error) {
	original, err := tree.Output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return scratchIndex{}, err
	}
	dir, err := os.MkdirTemp(filepath.Dir(original), "agentbox-index-")
	if err != nil {
		return scratchIndex{}, err
	}
	// Git replaces an index and never edits it. A link also keeps the time by
	// which Git tells which entries to distrust.
	index := scratchIndex{tree, filepath.Join(dir, "index")}
	if err = os.Link(original, index.file); errors.Is(err, os.ErrNotExist) {
		return index, nil
	}
	if err == nil && len(overlooked) > 0 {
		err = errors.Join(index.mark(ctx, "--no-assume-unchanged", overlooked), index.mark(ctx, "--no-skip-worktree", overlooked))
	}
	if err != nil {
		index.discard()
		return scratchIndex{}, err
	}
	return index, nil
}

func (i scratchIndex) discard() { _ = os.RemoveAll(filepath.Dir(i.file)) }

func (i scratchIndex) variable() string { return "GIT_INDEX_FILE=" + i.file }

func (i scratchIndex) git(ctx context.Context, args ...string) (string, error) {
	return outputWith(ctx, i.tree, []string{i.variable()}, args...)
}

func (i scratchIndex) mark(ctx context.Context, option string, paths []string) error {
	cmd := i.tree.Command(ctx, "update-index", option, "-z", "--stdin")
	cmd.Env, cmd.Stdin = append(cmd.Env, i.variable()), strings.NewReader(strings.Join(paths, "\x00")+"\x00")
	return git.Run(cmd)
}
