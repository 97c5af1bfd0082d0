package review

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

const (
	maxListing  = 64 << 20 // of any git command's output
	maxFileSize = 8 << 20  // of a file whose lines are compared
)

// view is a scratch repository that borrows the host's objects and nothing
// else. With no refs, grafts, attributes or configuration, it has nothing that
// could change what a commit seems to hold, or name a program to run.
type view struct {
	dir     string
	hostGit string // the folder that all the host's work trees share
	objects string // where new objects go
	weights map[string]weight
}

func (r Review) openView(ctx context.Context) (view, error) {
	hostGit, err := gitread.CommonDir(ctx, r.Repo)
	if err != nil {
		return view{}, err
	}
	format, err := r.Repo.Output(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return view{}, err
	}
	dir, err := os.MkdirTemp("", "agentbox-review-")
	if err != nil {
		return view{}, err
	}
	v := view{dir: dir, hostGit: hostGit, objects: filepath.Join(dir, "objects"), weights: map[string]weight{}}
	err = errors.Join(
		git.Run(v.command(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format)),
		// A link, since the list of alternates cannot hold every folder name.
		os.Symlink(filepath.Join(hostGit, "objects"), filepath.Join(dir, "host-objects")),
		os.WriteFile(filepath.Join(v.objects, "info", "alternates"), []byte("../host-objects\n"), 0o600),
		os.Symlink(filepath.Join(hostGit, "shallow"), filepath.Join(dir, "shallow")),
	)
	if err != nil {
		v.close()
		return view{}, fmt.Errorf("prepare a scratch repository: %w", err)
	}
	return v, nil
}

func (v view) close() { _ = os.RemoveAll(v.dir) }

// writingToHost returns a view whose new objects outlive it.
func (v view) writingToHost() view {
	v.objects = filepath.Join(v.hostGit, "objects")
	return v
}

func (v view) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := git.Repo{Dir: v.dir}.Command(ctx, append([]string{
		"-c", "core.attributesFile=/dev/null", "-c", "core.quotePath=false",
		"-c", "core.bigFileThreshold=" + strconv.Itoa(maxFileSize),
		"-c", "user.name=agentbox", "-c", "user.email=agentbox@localhost",
	}, args...)...)
	cmd.Env = append(slices.DeleteFunc(cmd.Env, func(variable string) bool { return strings.HasPrefix(variable, "GIT_") }),
		"GIT_DIR=.", "GIT_OBJECT_DIRECTORY="+v.objects,
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	return cmd
}

// capped keeps the start of a stream, and fails the write that passes its limit.
type capped struct {
	text  strings.Builder
	limit int
	full  bool
}

func (c *capped) Write(p []byte) (int, error) {
	n, _ := c.text.Write(p[:min(len(p), c.limit-c.text.Len())])
	if c.full = n < len(p); c.full {
		return n, ErrTooLarge
	}
	return n, nil
}

// outputUpTo returns what there is of the output, with ErrTooLarge if it is cut short.
func outputUpTo(limit int, cmd *exec.Cmd) (string, error) {
	out := capped{limit: limit}
	cmd.Stdout = &out
	err := git.Run(cmd)
	if out.full {
		err = fmt.Errorf("%w: its list of files or commits passes %d MiB\nhave the agent split it into smaller branches", ErrTooLarge, limit>>20)
	}
	return out.text.String(), err
}

func (v view) output(ctx context.Context, args ...string) (string, error) {
	out, err := outputUpTo(maxListing, v.command(ctx, args...))
	return strings.TrimSuffix(out, "\n"), err
}

// revList takes its revisions on standard input, since a host may have any number of refs.
func (v view) revList(ctx context.Context, include string, exclude []string, options ...string) (string, error) {
	revisions := []string{include}
	for _, id := range exclude {
		if id != "" {
			revisions = append(revisions, "^"+id)
		}
	}
	cmd := v.command(ctx, slices.Concat([]string{"rev-list"}, options, []string{"--stdin"})...)
	cmd.Stdin = strings.NewReader(strings.Join(revisions, "\n") + "\n")
	return outputUpTo(maxListing, cmd)
}

// count counts the commits that id reaches and none of the excluded do.
func (v view) count(ctx context.Context, id string, exclude ...string) (int, error) {
	out, err := v.revList(ctx, id, exclude, "--count")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// mergeBase returns "" for histories that share nothing.
func (v view) mergeBase(ctx context.Context, id string, others ...string) (string, error) {
	base, err := v.output(ctx, append([]string{"merge-base", id}, slices.DeleteFunc(slices.Clone(others), func(id string) bool { return id == "" })...)...)
	if git.Exited(err, 1) {
		return "", nil
	}
	return base, err
}

// merge merges two commits without a work tree, as if ours had already merged
// the commit accepted, if there is one. A conflict returns no tree.
func (v view) merge(ctx context.Context, ours, theirs, accepted string) (tree string, conflicts []string, err error) {
	if accepted != "" {
		ours, err = v.output(ctx, "commit-tree", "-m", "Accepted work", "-p", ours, "-p", accepted, ours+"^{tree}")
		if err != nil {
			return "", nil, err
		}
	}
	out, err := v.output(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories", ours, theirs)
	fields := records(out)
	switch {
	case git.Exited(err, 1) && len(fields) > 0:
		return "", fields[1:], nil
	case git.Exited(err, 129), git.Exited(err, 128) && strings.Contains(err.Error(), "--write-tree"):
		return "", nil, errors.New("comparing branches that have diverged needs Git 2.38 or newer\nupgrade Git, or run: agentbox sync --rebase")
	case err != nil:
		return "", nil, err
	}
	return fields[0], nil, nil
}

func records(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}
