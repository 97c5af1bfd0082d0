package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project"
	"agentbox/internal/project/gitread"
	"agentbox/internal/review/flagged"
	"agentbox/internal/safetext"
)

// commit returns the commit that the host's branch should move to. A new one
// is made apart from the work tree, which then needs only a fast-forward.
func (r Review) commit(ctx context.Context, v view, p plan, mode Mode) (string, error) {
	if mode == FastForward {
		return p.guest.id, nil
	}
	if p.behind > 0 {
		if _, _, err := v.writingToHost().merge(ctx, p.host.id, p.guest.id, p.accepted); err != nil {
			return "", err
		}
	}
	args := []string{"commit-tree", p.to + "^{tree}", "-p", p.host.id}
	message := fmt.Sprintf("Merge branch '%s' of sandbox %s\n", p.guest, r.Sandbox)
	if mode == Squash {
		commits, err := v.commits(ctx, p)
		if err != nil {
			return "", err
		}
		message = r.squashMessage(p, commits)
	} else {
		args = append(args, "-p", p.guest.id)
	}
	config, err := gitread.Config(ctx, r.Repo)
	if err != nil {
		return "", err
	}
	if config.Enabled("commit.gpgsign") {
		args = append(args, "--gpg-sign")
	}
	cmd := r.Repo.Command(ctx, args...)
	cmd.Stdin = strings.NewReader(message)
	return gitread.Output(cmd)
}

func (r Review) squashMessage(p plan, commits []Commit) string {
	message := strings.TrimSpace(commits[0].Subject + "\n\n" + commits[0].Body)
	if len(commits) > 1 {
		message = fmt.Sprintf("Squash branch '%s' of sandbox %s\n", p.guest, r.Sandbox)
		for _, commit := range commits {
			message += "\n* " + commit.Subject
		}
	}
	return message + "\n\n" + squashTrailer + p.guest.id + "\n"
}

// checkOut fast-forwards the host's branch and work tree.
func (r Review) checkOut(ctx context.Context, p plan, commit string) (warnings []string, err error) {
	if err := r.protectSubmodules(p); err != nil {
		return nil, err
	}
	// An interrupted checkout would leave half the files changed.
	cmd := gitread.Command(context.WithoutCancel(ctx), r.Repo, "-c", "maintenance.auto=false",
		"merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit)
	// Git LFS would download from whichever server the guest has named.
	cmd.Env = append(cmd.Env, "GIT_LFS_SKIP_SMUDGE=1", "GIT_REFLOG_ACTION=agentbox merge")
	blank := []string{"branch." + p.host.name + ".mergeoptions"}
	for _, filter := range p.findings.ProjectFilters {
		for _, name := range []string{"smudge", "clean", "process", "required"} {
			blank = append(blank, "filter."+filter+"."+name)
		}
		warnings = append(warnings, fmt.Sprintf("the Git filter %s runs a file of this project, so the merge left it out; check its files out again once you trust that code", safetext.Line(filter)))
	}
	cmd.Env = withBlankSettings(cmd.Env, blank)
	if err := git.Run(cmd); err != nil {
		return nil, explainRefusal(err)
	}
	if paths := p.findings.LFSAbsent; len(paths) > 0 {
		warnings = append(warnings, "this machine lacks the content of these Git LFS pointers: "+project.Few(paths))
	}
	if paths := p.findings.LFSPresent; len(paths) > 0 {
		warnings = append(warnings, "Git LFS files may have been left as pointers: "+project.Few(paths)+"; fill them with: git lfs checkout")
	}
	return warnings, nil
}

// protectSubmodules refuses to put files where a submodule's folder has some.
// Git would delete the folder's contents, committed or not, without a word.
func (r Review) protectSubmodules(p plan) error {
	for _, gone := range p.changes {
		folder := gone.Old.Path
		if gone.Old.Mode != flagged.Submodule || gone.New.Mode == flagged.Submodule && gone.New.Path == folder {
			continue
		}
		if entries, err := os.ReadDir(filepath.Join(r.Repo.Dir, folder)); len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			continue
		}
		if slices.ContainsFunc(p.changes, func(c change) bool {
			return c.New.Mode != flagged.Absent && (strings.HasPrefix(c.New.Path+"/", folder+"/") || strings.HasPrefix(folder, c.New.Path+"/"))
		}) {
			return fmt.Errorf("nothing was merged: it would overwrite your files in the submodule %s\nmove that folder out of the project, then merge again", safetext.Line(folder))
		}
	}
	return nil
}

// withBlankSettings overrides settings through the environment, since git -c
// cannot spell a key that holds "=". It keeps the user's own overrides.
func withBlankSettings(env, keys []string) []string {
	count := 0
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, "GIT_CONFIG_COUNT="); found {
			count, _ = strconv.Atoi(value)
		}
	}
	for _, key := range keys {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", count))
		count++
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}

// explainRefusal rewords Git's refusals to overwrite, which indent each path.
func explainRefusal(err error) error {
	failure, ok := errors.AsType[*git.Error](err)
	if !ok || !strings.Contains(failure.Stderr, " would ") {
		return err
	}
	var paths []string
	for line := range strings.SplitSeq(failure.Stderr, "\n") {
		if path, indented := strings.CutPrefix(line, "\t"); indented {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return err
	}
	return fmt.Errorf("nothing was merged: it would overwrite your uncommitted, untracked or ignored files: %s\ncommit, stash or move them, then merge again", project.Few(paths))
}
