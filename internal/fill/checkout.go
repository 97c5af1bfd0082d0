package fill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

// CheckOut fills a work tree of a guest's clone with what Take has stored. It
// leaves alone a submodule that the agent has moved, and any edited file.
func CheckOut(ctx context.Context, tree string) error {
	common, err := gitread.CommonDir(ctx, git.Repo{Dir: tree})
	if err != nil || !exists(filepath.Join(common, givenFile)) {
		return err
	}
	return checkOut(ctx, git.Repo{Dir: tree}, gitDir(common))
}

// checkOut fills a work tree, whose share of the host's objects is in store.
func checkOut(ctx context.Context, tree git.Repo, store gitDir) error {
	own, err := tree.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	records, err := tree.Records(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var entries []entry
	for _, record := range records {
		details, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details)
		entries = append(entries, entry{mode: fields[0], id: fields[1], path: name})
	}
	failures := []error{checkOutLFS(ctx, tree)}
	for _, module := range groupSubmodules(ctx, gitDir(own), entries) {
		from, e := gitDir(store.join("modules", module.name)), module.entries[0]
		if module.name == "" || !exists(from.join("HEAD")) || !from.hasCommit(ctx, e.id) {
			continue
		}
		err := gitDir(filepath.Join(own, "modules", module.name)).borrow(ctx, from, e.id)
		if err == nil {
			err = updateSubmodule(ctx, tree, e)
		}
		if err == nil {
			err = checkOut(ctx, git.Repo{Dir: filepath.Join(tree.Dir, e.path)}, from)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("fill the submodule %s: %w", e.path, err))
		}
	}
	return errors.Join(failures...)
}

// borrow lets a linked work tree's submodule use the objects of the clone's.
func (d gitDir) borrow(ctx context.Context, from gitDir, commit string) error {
	if d == from {
		return nil
	}
	if !exists(d.join("HEAD")) {
		store, err := from.lfsStore(ctx)
		if err = errors.Join(err, d.create(ctx, commit)); err != nil {
			return err
		}
		if err := errors.Join(
			os.WriteFile(d.join("objects", "info", "alternates"), []byte(from.join("objects")+"\n"), 0o644),
			git.Run(d.command(ctx, "config", "lfs.storage", string(store))),
		); err != nil {
			return err
		}
	}
	shallow, err := readLines(from.join("shallow"))
	if err != nil {
		return err
	}
	// A commit of the agent's must not pass for one that the host has.
	pins, err := from.output(ctx, "for-each-ref", "--format=%(objectname)", pinRefs)
	if err != nil {
		return err
	}
	return d.pin(ctx, strings.Fields(pins), shallow)
}

func updateSubmodule(ctx context.Context, tree git.Repo, e entry) error {
	if inner := (git.Repo{Dir: filepath.Join(tree.Dir, e.path)}); exists(filepath.Join(inner.Dir, ".git")) {
		head, err := inner.Output(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
		id, branch, _ := strings.Cut(head, "\n")
		if err != nil || id == e.id || branch != "HEAD" {
			return err
		}
		if untouched, err := inner.Test(ctx, "show-ref", "--verify", "--quiet", pinRefs+id); err != nil || !untouched {
			return err
		}
	}
	update := gitread.Command(ctx, tree, "--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--checkout", "--no-fetch", "--", e.path)
	update.Env = append(update.Env, "GIT_LFS_SKIP_SMUDGE=1")
	return git.Run(update)
}

func checkOutLFS(ctx context.Context, tree git.Repo) error {
	if files, err := tree.Output(ctx, "ls-files", "--", ":(attr:filter=lfs)"); err != nil || files == "" {
		return err
	}
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return errors.New("the Git LFS files stay pointers, since the sandbox lacks git-lfs; install it there, then run: agentbox sync")
	}
	for _, step := range [][]string{
		{"lfs", "install", "--local", "--skip-repo"},
		// Without it, a switch to a branch fails on the first file whose content is absent.
		{"config", "lfs.skipDownloadErrors", "true"},
		{"lfs", "checkout"},
	} {
		if err := tree.Do(ctx, step...); err != nil {
			return err
		}
	}
	return nil
}
