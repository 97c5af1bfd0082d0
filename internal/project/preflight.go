package project

import (
	"context"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/project/gitread"
	"agentbox/internal/safetext"
)

// Preflight is what to know before making a sandbox. Warnings are safe to print.
type Preflight struct {
	Branch   string
	Warnings []string
}

// Preflight refuses a repository that a guest could not clone, and warns of
// what the guest will lack.
func (p Project) Preflight(ctx context.Context) (Preflight, error) {
	branch, err := p.Branch(ctx)
	if err != nil {
		return Preflight{}, err
	}
	if err := p.requireAllObjects(ctx); err != nil {
		return Preflight{}, err
	}
	result := Preflight{Branch: branch}
	for _, check := range []func(context.Context) (string, error){
		p.uncommittedWarning, p.identityWarning, p.submoduleWarning, p.lfsWarning,
	} {
		warning, err := check(ctx)
		if err != nil {
			return Preflight{}, err
		}
		if warning != "" {
			result.Warnings = append(result.Warnings, warning)
		}
	}
	return result, nil
}

func (p Project) requireAllObjects(ctx context.Context) error {
	config, err := gitread.Config(ctx, p.Repo())
	if err != nil {
		return err
	}
	remote := config.Get("extensions.partialclone")
	for _, setting := range config {
		if section, subsection, name := setting.Split(); section == "remote" && name == "promisor" && config.Enabled(setting.Key) {
			remote = subsection
		}
	}
	if remote == "" {
		return nil
	}
	missing := gitread.Command(ctx, p.Repo(), "rev-list", "--objects", "--quiet", "--missing=print", "--branches", "--tags")
	return gitread.Each(missing, '\n', func(string) error {
		return fmt.Errorf("this partial clone lacks part of its history, and the guest can get it from nowhere else\nfetch the rest with: git fetch --refetch --no-filter --tags %s", safetext.Line(shellquote.Join(remote)))
	})
}

func (p Project) uncommittedWarning(ctx context.Context) (string, error) {
	return p.warnOfPaths(ctx, "uncommitted changes will not reach the guest: %s; commit them, then run agentbox sync",
		func(record string) string { return record[len("XY "):] },
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
}

func (p Project) identityWarning(ctx context.Context) (string, error) {
	name, email, err := p.Identity(ctx)
	if err != nil || name != "" && email != "" {
		return "", err
	}
	return "Git lacks your name or email, so the guest's commits cannot carry them; set them with: git config --global user.name NAME && git config --global user.email EMAIL", nil
}

func (p Project) submoduleWarning(ctx context.Context) (string, error) {
	return p.warnOfPaths(ctx, "submodules are left empty in the guest: %s", func(record string) string {
		if !strings.HasPrefix(record, "160000 ") {
			return ""
		}
		_, path, _ := strings.Cut(record, "\t")
		return path
	}, "ls-files", "-z", "--stage")
}

func (p Project) lfsWarning(ctx context.Context) (string, error) {
	return p.warnOfPaths(ctx, "Git LFS files reach the guest as pointers, without their content: %s",
		func(path string) string { return path },
		"--no-literal-pathspecs", "ls-files", "-z", "--", ":(attr:filter=lfs)")
}

// warnOfPaths fills format with the first few paths that pathOf finds in a git
// command's records. It returns "" if there are none.
func (p Project) warnOfPaths(ctx context.Context, format string, pathOf func(record string) string, args ...string) (string, error) {
	var paths []string
	err := gitread.Each(gitread.Command(ctx, p.Repo(), args...), 0, func(record string) error {
		if path := pathOf(record); path != "" {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || len(paths) == 0 {
		return "", err
	}
	return fmt.Sprintf(format, Few(paths)), nil
}

// Few names the first few of a project's paths, escaped, and counts the rest.
func Few(paths []string) string {
	const named = 5
	list := safetext.Line(strings.Join(paths[:min(named, len(paths))], ", "))
	if len(paths) > named {
		return fmt.Sprintf("%s and %d more", list, len(paths)-named)
	}
	return list
}
