package guesttool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"agentbox/gitlayout"
	"agentbox/internal/fill"
	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/interrupt"
	"agentbox/internal/safetext"
	"agentbox/internal/worktree"
)

type syncOptions struct {
	rebase   bool
	onto     string
	accepted []string
}

func (t Tool) syncCommand() *cobra.Command {
	var options syncOptions
	command := t.command("sync", "Fetch the host's new commits", func(ctx context.Context, settings guestconf.Settings) error {
		return t.sync(ctx, settings, options)
	})
	flags := command.Flags()
	flags.BoolVar(&options.rebase, "rebase", false, "replay the current branch's new commits on the host's branch")
	flags.StringVar(&options.onto, "onto", "", "the host's `BRANCH` (default: the upstream, the namesake, or the one checked out there)")
	flags.StringArrayVar(&options.accepted, "accepted", nil, "the id of a `COMMIT` whose work the host has taken, in any form; may be repeated")
	return command
}

func (t Tool) hostFetch(ctx context.Context, settings guestconf.Settings) error {
	if err := t.sync(ctx, settings, syncOptions{}); err != nil {
		return err
	}
	return t.brief(ctx, settings, settings.Workspace, claude(), codex())
}

func (t Tool) sync(ctx context.Context, settings guestconf.Settings, options syncOptions) error {
	for _, id := range options.accepted {
		if !regexp.MustCompile(`^[0-9a-f]{7,64}$`).MatchString(id) {
			return exitError{fmt.Errorf("--accepted takes a commit's id, not %q", id), exitUsage}
		}
	}
	if err := gitlayout.Assert(ctx, settings.Workspace, settings.HostURL); err != nil {
		return err
	}
	clone := git.Repo{Dir: settings.Workspace}
	if _, err := worktree.FetchHost(ctx, clone); err != nil {
		return err
	}
	t.sayf("Fetched the host's branches as %s/<branch>.", gitlayout.HostRemote)
	branch, err := currentBranch(ctx, clone)
	if err != nil {
		return err
	}
	target, err := syncTarget(ctx, clone, branch, options.onto)
	switch {
	case err != nil:
		return err
	case options.rebase:
		if err := t.rebase(ctx, clone, branch, target, options.accepted); err != nil {
			return err
		}
		if err := fill.CheckOut(ctx, clone.Dir); err != nil {
			t.sayf("warning: %v", err)
		}
		return nil
	case branch == "" || target == "":
		return nil
	}
	return t.advise(ctx, clone, branch, target)
}

func (t Tool) sayf(format string, args ...any) {
	fmt.Fprintln(t.Stdout, safetext.Line(fmt.Sprintf(format, args...)))
}

// syncTarget returns the ref of the host's branch to follow, or nothing.
func syncTarget(ctx context.Context, clone git.Repo, branch, onto string) (string, error) {
	if onto != "" {
		exists, err := clone.Test(ctx, "show-ref", "--verify", "--quiet", hostBranches+onto)
		if err == nil && !exists {
			err = fmt.Errorf("the host has no branch %q", onto)
		}
		return hostBranches + onto, err
	}
	if branch == "" {
		return "", nil
	}
	if counterpart, err := hostCounterpart(ctx, clone, branch); err != nil || counterpart != "" {
		return counterpart, err
	}
	heads, err := clone.Output(ctx, "ls-remote", "--symref", gitlayout.HostRemote, "HEAD")
	for line := range strings.SplitSeq(heads, "\n") {
		if ref, found := strings.CutSuffix(line, "\tHEAD"); found && strings.HasPrefix(ref, "ref: "+localBranches) {
			return hostBranches + strings.TrimPrefix(ref, "ref: "+localBranches), err
		}
	}
	return "", err
}

func (t Tool) advise(ctx context.Context, clone git.Repo, branch, target string) error {
	waiting, err := countCommits(ctx, clone, target, "^HEAD")
	if err != nil {
		return err
	}
	own, err := countCommits(ctx, clone, "HEAD", "^"+target)
	if err != nil {
		return err
	}
	switch name := shortName(target); {
	case waiting == 0:
		t.sayf("%s has every commit of %s.", branch, name)
	case own == 0:
		t.sayf("%s is %s behind %s. In the sandbox, run: git merge --ff-only %s", branch, count(waiting, "commit"), name, shellquote.Join(name))
	default:
		t.sayf("%s has %s of its own and lacks %d of %s. On the host, run: agentbox sync --rebase", branch, count(own, "commit"), waiting, name)
	}
	return nil
}

func (t Tool) rebase(ctx context.Context, clone git.Repo, branch, target string, accepted []string) error {
	if err := checkRebase(ctx, clone, branch, target); err != nil {
		return err
	}
	before, err := resolve(ctx, clone, "HEAD")
	if err != nil {
		return err
	}
	if before == "" {
		return fmt.Errorf("%s has no commit to rebase\nin the sandbox, run: git merge %s", branch, shellquote.Join(shortName(target)))
	}
	if waiting, err := countCommits(ctx, clone, target, "^HEAD"); err != nil {
		return err
	} else if waiting == 0 {
		return t.advise(ctx, clone, branch, target)
	}
	base, err := rebaseBase(ctx, clone, target, accepted)
	if err != nil {
		return err
	}
	// An interrupt must not leave the branch half replayed.
	ctx, stop := signal.NotifyContext(ctx, interrupt.Signals()...)
	defer stop()
	if err := clone.Do(ctx, "-c", "rebase.updateRefs=false", "rebase", "--quiet", "--merge", "--onto", target, base); err != nil {
		retry := shellquote.Join("git", "rebase", "--onto", shortName(target), base)
		return undoRebase(context.WithoutCancel(ctx), clone, err, retry)
	}
	replayed, err := countCommits(ctx, clone, "HEAD", "^"+target)
	if err != nil {
		return err
	}
	t.sayf("%s now has %s on top of %s (it was at %.12s).", branch, count(replayed, "commit"), shortName(target), before)
	return nil
}

func checkRebase(ctx context.Context, clone git.Repo, branch, target string) error {
	operation, err := unfinishedOperation(ctx, clone)
	switch {
	case err != nil:
		return err
	case operation != "":
		return fmt.Errorf("a %s is under way in the sandbox\nfinish or abort it there, then try again", operation)
	case branch == "":
		return errors.New("the sandbox's HEAD is detached, so there is no branch to rebase\nin the sandbox, run: git switch -c BRANCH")
	case target == "":
		return fmt.Errorf("the host has no branch %s, and none checked out\ncheck out the branch to build on there, then try again", branch)
	}
	edits, err := clone.Output(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
	if err == nil && edits != "" {
		return errors.New("the sandbox has uncommitted changes\ncommit or stash them there, then try again")
	}
	return err
}

func unfinishedOperation(ctx context.Context, clone git.Repo) (string, error) {
	gitDir, err := clone.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return "", err
	}
	for _, operation := range []struct{ trace, name string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if exists(filepath.Join(gitDir, operation.trace)) {
			return operation.name, nil
		}
	}
	return "", nil
}

// rebaseBase returns a commit that reaches all that must not be replayed: the
// host's branch, its earlier form if it was rewritten, and the accepted work.
// Git takes only one such commit, so several become the parents of a new one.
func rebaseBase(ctx context.Context, clone git.Repo, target string, accepted []string) (string, error) {
	forkPoint, err := clone.Output(ctx, "merge-base", "--fork-point", target, "HEAD")
	if err != nil && !git.Exited(err, 1) {
		return "", err
	}
	known := []string{"merge-base", "--independent", target}
	for _, revision := range append([]string{forkPoint}, accepted...) {
		// A commit that is no longer here cannot be part of the branch.
		if id, err := resolve(ctx, clone, revision); err != nil {
			return "", err
		} else if id != "" {
			known = append(known, id)
		}
	}
	out, err := clone.Output(ctx, known...)
	if tips := strings.Fields(out); err == nil && len(tips) > 1 {
		return commitTree(ctx, clone, target+"^{tree}", "What the host already has", tips...)
	}
	return out, err
}

func undoRebase(ctx context.Context, clone git.Repo, cause error, retry string) error {
	conflicts, listErr := clone.Records(ctx, "diff", "--name-only", "--diff-filter=U", "-z")
	operation, err := unfinishedOperation(ctx, clone)
	if err == nil && operation != "" {
		err = clone.Do(ctx, "rebase", "--abort")
	}
	if err != nil {
		return fmt.Errorf("%w\nthe rebase could not be undone: %w\nin the sandbox, run: git rebase --abort", cause, err)
	}
	if listErr != nil || len(conflicts) == 0 {
		return fmt.Errorf("the branch is as it was, because the rebase failed: %w", cause)
	}
	return fmt.Errorf("the rebase conflicts in %s, so the branch is as it was\nto resolve the conflicts, run this in the sandbox or ask the agent to: %s",
		safetext.Line(strings.Join(conflicts[:min(len(conflicts), namedFiles)], ", ")), retry)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
