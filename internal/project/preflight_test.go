package project_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/project"
)

func warnings(t *testing.T, dir string) string {
	t.Helper()
	found, err := project.Find(t.Context(), dir)
	assert.NoError(t, err)
	result, err := found.Preflight(t.Context())
	assert.NoError(t, err)
	return strings.Join(result.Warnings, "\n")
}

func TestPreflightIsQuietOnCleanRepositories(t *testing.T) {
	repo := gittest.New(t)
	repo.Commit(".gitignore", "build/\n", "Ignore the build")
	repo.Write("build/out", "")
	linked, ofBare := filepath.Join(t.TempDir(), "linked"), filepath.Join(t.TempDir(), "of-bare")
	repo.Git("worktree", "add", linked)
	repo.Clone("--bare").Git("worktree", "add", ofBare)
	for _, dir := range []string{repo.Dir, linked, ofBare, repo.Clone("--depth=1").Dir, gittest.New(t, "--object-format=sha256").Dir} {
		if got := warnings(t, dir); got != "" {
			t.Errorf("%s: %s", dir, got)
		}
	}
}

func TestPreflightWarnsOfWhatTheGuestWillLack(t *testing.T) {
	repo := gittest.New(t)
	repo.Write("README.md", "edited\n")
	for i := range 6 {
		repo.Write(fmt.Sprintf("new\x1b%d", i), "")
	}
	repo.Git("config", "--unset", "user.name")
	assert.Contains(t, warnings(t, repo.Dir),
		`will not reach the guest: README.md, new\x1b0`, "and 2 more", "user.name NAME")
}

func TestAPartialCloneIsRefusedUntilItsFixHasRun(t *testing.T) {
	origin := gittest.New(t)
	origin.Git("config", "uploadpack.allowFilter", "true")
	origin.Commit("README.md", "second\n", "Rewrite the README")
	clone := origin.Clone("--filter=blob:none", "--origin=upstream")

	_, err := project.Project{Dir: clone.Dir}.Preflight(t.Context())
	_, fix, found := strings.Cut(fmt.Sprint(err), "fetch the rest with: git ")
	if !found {
		t.Fatalf("Preflight returned %v, want a refusal with a fix", err)
	}
	clone.Git(strings.Fields(fix)...)
	if got := warnings(t, clone.Dir); got != "" {
		t.Error(got)
	}
}

func TestPreflightDoesNotRunTheFileSystemMonitor(t *testing.T) {
	repo := gittest.New(t)
	marker := filepath.Join(repo.Dir, "ran")
	repo.Git("config", "core.fsmonitor", "touch '"+marker+"'; false")
	if got := warnings(t, repo.Dir); got != "" {
		t.Errorf("the monitor left its mark: %s", got)
	}
}
