package servermodes

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/worktree"
	"agentbox/servermodes/internal/files"
)

// MakeWorkspace makes the folder, and the branch, that a request would run in,
// and returns its absolute path. A run may hold it meanwhile.
func (e *Engine) MakeWorkspace(ctx context.Context, request Request) (string, error) {
	name := request.Workspace
	if filepath.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") || strings.ContainsRune(name, 0) {
		return "", errorf(BadWorkspace, "invalid workspace subpath: '%s'", name)
	}
	root := files.Root{Dir: e.config.Root}
	if request.Branch != "" {
		var err error
		root.Dir, err = worktree.Ensure(ctx, root.Dir, filepath.Join(e.config.StateDir, worktree.Folder), request.Branch, request.Base)
		if errors.Is(err, worktree.ErrUnusable) {
			return "", errorf(BadWorkspace, "%v", err)
		}
		if err != nil {
			return "", err
		}
	}
	dir, err := root.MakeDir(name)
	if errors.Is(err, files.ErrEscapes) {
		return "", errorf(BadWorkspace, "workspace escapes root: '%s'", name)
	}
	if err != nil {
		return "", errorf(BadWorkspace, "invalid workspace subpath: '%s': %v", name, err)
	}
	return dir, nil
}
