package project_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/project"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestFindReachesTheSameProjectByEveryPath(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	assert.NoError(t, err)
	repo := gittest.NewAt(t, filepath.Join(base, "-my 'é'\nproject "))
	repo.Write("a/b/file", "")
	link := filepath.Join(base, "link")
	assert.NoError(t, os.Symlink(filepath.Join(repo.Dir, "a"), link))
	t.Chdir(link)
	t.Setenv("GIT_DIR", filepath.Join(gittest.New(t).Dir, ".git"))
	for _, path := range []string{"", ".", "b/", "..", repo.Dir, link, link + "/.."} {
		if found, err := project.Find(t.Context(), path); err != nil || found.Dir != repo.Dir {
			t.Errorf("Find(%q) = %q, %v; want %q", path, found.Dir, err, repo.Dir)
		}
	}
}

func TestFindNamesTheCauseAndTheFix(t *testing.T) {
	repo := gittest.New(t)
	moved, orphan := gittest.New(t), filepath.Join(t.TempDir(), "orphan")
	moved.Git("worktree", "add", orphan)
	assert.NoError(t, os.Rename(moved.Dir, moved.Dir+"-moved"))
	for _, c := range []struct {
		path, mentions string
		is             error
	}{
		{filepath.Join(repo.Dir, "absent\x1b"), `absent\x1b`, project.ErrNoFolder},
		{filepath.Join(repo.Dir, "README.md"), "not a directory", nil},
		{t.TempDir(), "git init", project.ErrNotRepository},
		{orphan, "git worktree repair", project.ErrNotRepository},
		{repo.Clone("--bare").Dir, "worktree add", nil},
		{filepath.Join(repo.Dir, ".git"), "inside Git's own folder", nil},
	} {
		_, err := project.Find(t.Context(), c.path)
		assert.Contains(t, fmt.Sprint(err), c.mentions)
		if c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("Find(%q) = %v, want %v", c.path, err, c.is)
		}
	}
}

func TestBranchInEachStateOfHEAD(t *testing.T) {
	for _, c := range []struct {
		command, branch string
		err             error
	}{
		{"tag trunk", "trunk", nil},
		{"switch --create fix/$(é);'", "fix/$(é);'", nil},
		{"switch --detach", "", project.ErrDetached},
		{"switch --orphan new", "", project.ErrUnborn},
	} {
		repo := gittest.New(t)
		repo.Git(strings.Fields(c.command)...)
		result, err := project.Project{Dir: repo.Dir}.Preflight(t.Context())
		if result.Branch != c.branch || !errors.Is(err, c.err) {
			t.Errorf("after git %s: %q, %v; want %q, %v", c.command, result.Branch, err, c.branch, c.err)
		}
	}
}

func TestIdentityIsWhatGitWouldUse(t *testing.T) {
	repo := gittest.New(t)
	want := func(want string) {
		t.Helper()
		name, email, err := project.Project{Dir: repo.Dir}.Identity(t.Context())
		if got := name + " <" + email + ">"; got != want || err != nil {
			t.Errorf("Identity = %s, %v; want %s", got, err, want)
		}
	}
	want("Test User <user@agentbox.example>")
	repo.Git("config", "--unset", "user.email")
	repo.Git("config", "author.name", `An "Author"`)
	want(`An "Author" <>`)
	t.Setenv("GIT_AUTHOR_EMAIL", "other@agentbox.example")
	want(`An "Author" <other@agentbox.example>`)
}
