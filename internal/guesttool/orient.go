package guesttool

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
	"agentbox/internal/worktree"
)

const (
	localBranches = "refs/heads/"
	hostBranches  = worktree.HostBranches
)

func (t Tool) orient(ctx context.Context, settings guestconf.Settings) error {
	text, err := t.briefing(ctx, settings)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(t.Stdout, text)
	return err
}

// briefing is the installed briefing, followed by the clone's present state.
func (t Tool) briefing(ctx context.Context, settings guestconf.Settings) (string, error) {
	standing, err := t.standingBriefing()
	if err != nil {
		return "", err
	}
	text := []byte(standing)
	facts, err := describeClone(ctx, git.Repo{Dir: settings.Workspace})
	if err != nil {
		facts = []string{"Git cannot read the clone: " + err.Error()}
	}
	text = append(text, "\n## The clone's state\n\n"...)
	for _, fact := range append([]string{"Workspace: " + settings.Workspace}, facts...) {
		text = fmt.Appendf(text, "- %s\n", safetext.Line(fact))
	}
	return string(text), nil
}

func (t Tool) standingBriefing() (string, error) {
	text, err := os.ReadFile(t.BriefingFile)
	if err != nil {
		return "", needsUpdate(fmt.Errorf("read the briefing: %w", err))
	}
	return string(text), nil
}

func describeClone(ctx context.Context, clone git.Repo) ([]string, error) {
	branch, err := currentBranch(ctx, clone)
	if err != nil {
		return nil, err
	}
	remotes, err := clone.Output(ctx, "remote")
	if err != nil {
		return nil, err
	}
	changes, err := readChanges(ctx, clone)
	if err != nil {
		return nil, err
	}
	facts := []string{
		"Branch: " + branch,
		"Remotes: " + strings.ReplaceAll(remotes, "\n", ", "),
		"Uncommitted: " + count(len(changes.files), "file"),
	}
	if branch == "" {
		facts[0] = "Branch: none, HEAD is detached; make one before you commit"
		return facts, nil
	}
	counterpart, err := hostCounterpart(ctx, clone, branch)
	if err != nil || counterpart == "" {
		return facts, err
	}
	waiting, err := countCommits(ctx, clone, counterpart, "^HEAD")
	return append(facts, fmt.Sprintf("Waiting in %s at the last fetch: %s", shortName(counterpart), count(waiting, "commit"))), err
}

// currentBranch is empty if HEAD is detached.
func currentBranch(ctx context.Context, repo git.Repo) (string, error) {
	return repo.Output(ctx, "branch", "--show-current")
}

// hostCounterpart returns the ref of the host's branch that a branch builds
// on: its upstream, or else its namesake. It is empty if there is neither.
func hostCounterpart(ctx context.Context, clone git.Repo, branch string) (string, error) {
	upstream, err := clone.Output(ctx, "for-each-ref", "--format=%(upstream)", localBranches+branch)
	if err != nil {
		return "", err
	}
	for _, ref := range []string{upstream, hostBranches + branch} {
		if !strings.HasPrefix(ref, hostBranches) {
			continue
		}
		if id, err := resolve(ctx, clone, ref); err != nil || id != "" {
			return ref, err
		}
	}
	return "", nil
}

func shortName(hostRef string) string { return strings.TrimPrefix(hostRef, "refs/remotes/") }

// resolve returns the commit that a revision names, or nothing if there is none.
func resolve(ctx context.Context, repo git.Repo, revision string) (string, error) {
	id, err := repo.Output(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if git.Exited(err, 1) {
		return "", nil
	}
	return id, err
}

// countCommits takes a revision that is missing, such as an unborn HEAD, as empty.
func countCommits(ctx context.Context, repo git.Repo, revisions ...string) (int, error) {
	out, err := repo.Output(ctx, append(append([]string{"rev-list", "--count", "--ignore-missing"}, revisions...), "--")...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}
