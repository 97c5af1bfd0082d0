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
		p.uncommittedWarning, p.identityWarning,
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
	var paths []string
	status := gitread.Command(ctx, p.Repo(), "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
	err := gitread.Each(status, 0, func(record string) error {
		paths = append(paths, record[len("XY "):])
		return nil
	})
	if err != nil || len(paths) == 0 {
		return "", err
	}
	return fmt.Sprintf("uncommitted changes will not reach the guest: %s; commit them, then run agentbox sync", Few(paths)), nil
}

func (p Project) identityWarning(ctx context.Context) (string, error) {
	name, email, err := p.Identity(ctx)
	if err != nil || name != "" && email != "" {
		return "", err
	}
	return "Git lacks your name or email, so the guest's commits cannot carry them; set them with: git config --global user.name NAME && git config --global user.email EMAIL", nil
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
