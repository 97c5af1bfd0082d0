package review_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/git"
	"agentbox/internal/gittest"
	"agentbox/internal/review"
	"agentbox/internal/transfer"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// fixture is a host, a clone that plays its guest, and the review between them.
type fixture struct {
	review.Review
	t           *testing.T
	host, guest gittest.Repo
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	return fixtureOn(t, gittest.New(t))
}

func fixtureOn(t *testing.T, host gittest.Repo) fixture {
	t.Helper()
	return fixture{review.Review{Repo: git.Repo{Dir: host.Dir}, Sandbox: "box", StateDir: t.TempDir()}, t, host, host.Clone()}
}

func (f fixture) fetch() {
	f.t.Helper()
	f.host.Git("fetch", "--quiet", "--no-tags", "--prune", f.guest.Dir, "+refs/heads/*:"+transfer.SavedPrefix(f.Sandbox)+"*")
}

// share commits a file that both sides have.
func (f fixture) share(name, content string) {
	f.t.Helper()
	f.host.Commit(name, content, "Share a file")
	f.guest.Git("pull", "--quiet", "--ff-only")
}

// diff does what the command does: it fetches, shows, and marks as reviewed.
func (f fixture) diff(options review.DiffOptions, unsaved ...string) (review.Report, string) {
	f.t.Helper()
	f.fetch()
	report, err := f.Diff(f.t.Context(), options)
	assert.NoError(f.t, err)
	report.AddUnsaved(unsaved)
	var text strings.Builder
	assert.NoError(f.t, report.WriteText(&text, false))
	assert.NoError(f.t, f.MarkReviewed(f.t.Context(), report))
	return report, text.String()
}

func (f fixture) merge(options review.MergeOptions) review.Merged {
	f.t.Helper()
	f.fetch()
	merged, err := f.Merge(f.t.Context(), options)
	assert.NoError(f.t, err)
	if head := f.head(); merged.Head != head {
		f.t.Fatalf("the merge reports %s, but HEAD is %s", merged.Head, head)
	}
	return merged
}

// refuse expects a merge to fail, with want unless that is nil, and to leave the host alone.
func (f fixture) refuse(options review.MergeOptions, want error, mentions ...string) {
	f.t.Helper()
	f.fetch()
	state := func() string {
		return f.head() + f.host.Git("status", "--porcelain", "--ignored") + f.host.Git("diff", "HEAD") + f.host.Git("stash", "list")
	}
	before := state()
	_, err := f.Merge(f.t.Context(), options)
	if err == nil || want != nil && !errors.Is(err, want) {
		f.t.Fatalf("Merge returned %v, want a refusal (%v)", err, want)
	}
	assert.Contains(f.t, err.Error(), mentions...)
	if after := state(); after != before {
		f.t.Errorf("the refused merge changed the host from\n%s\nto\n%s", before, after)
	}
}

func (f fixture) head() string { return f.host.Git("rev-parse", "HEAD") }

func (f fixture) read(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.host.Dir, name))
	assert.NoError(f.t, err)
	return string(content)
}

func commitScript(repo gittest.Repo, name, body string) {
	repo.Write(name, "#!/bin/sh\n"+body+"\n")
	repo.Git("add", "--force", "--chmod=+x", "--", name)
	repo.Git("commit", "--quiet", "--message", "Add a script")
	repo.Git("checkout", "--", name)
}

func commitLink(t *testing.T, repo gittest.Repo, name, target string) {
	t.Helper()
	path := filepath.Join(repo.Dir, name)
	assert.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NoError(t, os.RemoveAll(path))
	assert.NoError(t, os.Symlink(target, path))
	repo.Git("add", "--force", "--", name)
	repo.Git("commit", "--quiet", "--message", "Add a link")
}

func absent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s should not exist (%v)", path, err)
	}
}
