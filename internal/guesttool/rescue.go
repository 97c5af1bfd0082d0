package guesttool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/transfer"
)

// rescue gives each piece of unsaved work a ref in the clone, and prints a line
// for each. It changes no branch, index or file. It saves all that it can, so
// the refs are worth fetching after a failure too.
func (t Tool) rescue(ctx context.Context, settings guestconf.Settings) error {
	clone := git.Repo{Dir: settings.Workspace}
	unsaved, err := findUnsaved(ctx, clone.Dir)
	if err != nil && len(unsaved) == 0 {
		return err
	}
	failures := []error{err, dropRescueRefs(ctx, clone)}
	numbers := map[guestconf.WorkKind]int{}
	for _, work := range unsaved {
		numbers[work.Kind]++
		name := fmt.Sprintf("%s-%d", work.Kind, numbers[work.Kind])
		id, err := work.ID, error(nil)
		switch work.Kind {
		case guestconf.Uncommitted:
			id, err = snapshot(ctx, git.Repo{Dir: work.Dir})
		case guestconf.LFS:
			id, err = snapshotLFS(ctx, git.Repo{Dir: work.Dir})
		}
		if id != "" {
			if refErr := keep(ctx, clone, work, id, transfer.RescuePrefix+name); refErr != nil {
				err = errors.Join(err, refErr)
			} else {
				t.sayf("%s: %s", name, work)
			}
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("could not save all of %s: %w", work, err))
		}
	}
	return errors.Join(failures...)
}

func dropRescueRefs(ctx context.Context, clone git.Repo) error {
	deletions, err := clone.Output(ctx, "for-each-ref", "--format=delete %(refname)", transfer.RescuePrefix)
	if err != nil || deletions == "" {
		return err
	}
	cmd := clone.Command(ctx, "update-ref", "--no-deref", "--stdin")
	cmd.Stdin = strings.NewReader(deletions + "\n")
	return git.Run(cmd)
}

// keep points a ref of the clone at a commit of the repository that holds work.
func keep(ctx context.Context, clone git.Repo, work guestconf.Work, id, ref string) error {
	if !work.Nested {
		return clone.Do(ctx, "update-ref", ref, id)
	}
	nested := git.Repo{Dir: work.Dir}
	shallow, err := nested.Output(ctx, "rev-parse", "--is-shallow-repository")
	if err == nil && shallow == "true" {
		// The host takes no history with a gap, so it gets the files alone.
		id, err = commitTree(ctx, nested, id+"^{tree}", "The files of "+id+" in a shallow repository")
	}
	if err != nil {
		return err
	}
	// Protocol 2 serves a commit that no ref names.
	return clone.Do(ctx, "-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
		"--no-write-fetch-head", "--no-auto-maintenance", work.Dir, "+"+id+":"+ref)
}

// snapshot commits a work tree's files on top of its HEAD. Staged content that
// has been edited since goes into a commit between the two. If some files are
// unreadable, it returns both a commit of the others and an error.
func snapshot(ctx context.Context, tree git.Repo) (string, error) {
	changed, err := readChanges(ctx, tree)
	if err != nil {
		return "", err
	}
	head, err := resolve(ctx, tree, "HEAD")
	if err != nil {
		return "", err
	}
	index, err := copyIndex(ctx, tree, changed.overlooked)
	if err != nil {
		return "", err
	}
	defer index.discard()

	// An index with conflicts has no tree; the commits being merged hold its sides.
	staged, _ := index.git(ctx, "write-tree")
	// LFS would commit a pointer and leave the content behind.
	add := []string{"-c", "filter.lfs.process=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false",
		"-c", "core.safecrlf=false", "add", "--all", "--sparse", "--ignore-errors", "--", "."}
	for _, path := range changed.repositories {
		add = append(add, ":(exclude,literal)"+path)
	}
	_, missed := index.git(ctx, add...)
	if len(changed.unreadable) > 0 {
		missed = errors.Join(missed, fmt.Errorf("no permission to read %s", strings.Join(changed.unreadable, ", ")))
	}
	files, err := index.git(ctx, "write-tree")
	if err != nil {
		return "", errors.Join(missed, err)
	}
	parents := strings.Fields(head)
	if committed, _ := tree.Output(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{tree}"); staged != "" && staged != files && staged != committed {
		id, err := commitTree(ctx, tree, staged, "Staged changes in "+tree.Dir, parents...)
		if err != nil {
			return "", err
		}
		parents = []string{id}
	}
	id, err := commitTree(ctx, tree, files, "Uncommitted files in "+tree.Dir, parents...)
	return id, errors.Join(missed, err)
}

// commitTree makes a commit that depends on no identity or signing key.
func commitTree(ctx context.Context, repo git.Repo, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return outputWith(ctx, repo, []string{
		"GIT_AUTHOR_NAME=" + standInName, "GIT_AUTHOR_EMAIL=" + standInEmail,
		"GIT_COMMITTER_NAME=" + standInName, "GIT_COMMITTER_EMAIL=" + standInEmail,
	}, args...)
}

func outputWith(ctx context.Context, repo git.Repo, env []string, args ...string) (string, error) {
	var stdout strings.Builder
	cmd := repo.Command(ctx, args...)
	cmd.Env, cmd.Stdout = append(cmd.Env, env...), &stdout
	err := git.Run(cmd)
	return strings.TrimSpace(stdout.String()), err
}
