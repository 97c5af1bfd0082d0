// Package project finds the user's Git work tree and checks that a sandbox can
// be made from it.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
	"agentbox/internal/safetext"
)

// Errors to match with errors.Is. Each arrives with its place and its fix.
var (
	ErrNoFolder      = errors.New("no such folder")
	ErrNotRepository = errors.New("not a Git repository")
	ErrDetached      = errors.New("HEAD is detached")
	ErrUnborn        = errors.New("no commit yet")
)

// Project is a Git work tree. Dir is its top: absolute, with no symbolic link.
type Project struct{ Dir string }

// Find returns the project around path; "" is the current folder.
func Find(ctx context.Context, path string) (Project, error) {
	dir, err := resolveFolder(path)
	if err != nil {
		return Project{}, err
	}
	top, err := git.Repo{Dir: dir}.Output(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return Project{}, explainNoWorkTree(ctx, dir, err)
	}
	top, err = filepath.EvalSymlinks(top)
	return Project{Dir: top}, err
}

func resolveFolder(path string) (string, error) {
	if !filepath.IsAbs(path) {
		current, err := os.Getwd()
		if err != nil {
			return "", fmt.Errorf("find the current folder: %w", err)
		}
		// Not filepath.Join: ".." after a symbolic link must not be cancelled out.
		path = strings.TrimSuffix(current+"/"+path, "/")
	}
	_, err := os.Stat(path + "/")
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w: %s", ErrNoFolder, safetext.Line(path))
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s as a project folder: %w", safetext.Line(path), errors.Unwrap(err))
	}
	return filepath.EvalSymlinks(path + "/")
}

func explainNoWorkTree(ctx context.Context, dir string, err error) error {
	failure, ok := errors.AsType[*git.Error](err)
	if !ok {
		return err
	}
	shown, quoted := safetext.Line(dir), safetext.Line(shellquote.Join(dir))
	switch {
	case strings.Contains(failure.Stderr, "dubious ownership"):
		_, fix, _ := strings.Cut(failure.Stderr, "git config ")
		return fmt.Errorf("the repository at %s belongs to another user, so Git does not trust it\nrun agentbox as its owner or, if you trust it: git config %s", shown, fix)
	case strings.Contains(failure.Stderr, "not a git repository:"):
		return fmt.Errorf("%w: %s points at a Git folder that is gone\nif the main repository has moved, run there: git worktree repair %s", ErrNotRepository, shown, quoted)
	case strings.Contains(failure.Stderr, "not a git repository"):
		return fmt.Errorf("%w: %s\nname a project's folder, or make this one a project with: git init %s", ErrNotRepository, shown, quoted)
	case !strings.Contains(failure.Stderr, "must be run in a work tree"):
		return err
	}
	bare, err := git.Repo{Dir: dir}.Output(ctx, "rev-parse", "--is-bare-repository")
	if err != nil {
		return err
	}
	if bare == "true" {
		return fmt.Errorf("%s is a bare repository, and merging needs a work tree\nmake one and run agentbox there: git -C %s worktree add FOLDER BRANCH", shown, quoted)
	}
	return fmt.Errorf("%s is inside Git's own folder; run agentbox in the work tree", shown)
}

// Repo returns the project's repository.
func (p Project) Repo() git.Repo { return git.Repo{Dir: p.Dir} }

// Branch returns the checked-out branch, or ErrDetached or ErrUnborn.
func (p Project) Branch(ctx context.Context) (string, error) {
	ref, err := p.Repo().Output(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && !git.Exited(err, 1) {
		return "", err
	}
	branch, onBranch := strings.CutPrefix(ref, "refs/heads/")
	if !onBranch {
		return "", fmt.Errorf("%w in %s, and agentbox works on a branch\nfinish any rebase or bisect, or run: git switch BRANCH (or git switch -c NEW-BRANCH)", ErrDetached, safetext.Line(p.Dir))
	}
	born, err := p.Repo().Test(ctx, "show-ref", "--verify", "--quiet", ref)
	if err != nil {
		return "", err
	}
	if !born {
		return "", fmt.Errorf("branch %s has %w, and a sandbox gets only what is committed\nmake a first commit: git add . && git commit --allow-empty -m 'Initial commit'", safetext.Line(branch), ErrUnborn)
	}
	return branch, nil
}

// Identity returns the user's configured Git name and email. One that is not
// set is empty; Git's guess from the machine's name is never used.
func (p Project) Identity(ctx context.Context) (name, email string, err error) {
	config, err := gitread.Config(ctx, p.Repo())
	return identityField(config, "name"), identityField(config, "email"), err
}

func identityField(config gitread.Settings, field string) string {
	return cmp.Or(os.Getenv("GIT_AUTHOR_"+strings.ToUpper(field)), config.Get("author."+field), config.Get("user."+field))
}
