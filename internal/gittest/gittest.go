// Package gittest makes real, temporary Git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Main runs a package's tests apart from the developer's Git configuration.
// Call it from TestMain.
func Main(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	m.Run()
}

// Repo is a repository whose methods fail the test on any error.
type Repo struct {
	Dir string
	t   testing.TB
}

// New makes a repository with one commit on the branch "trunk".
func New(t testing.TB, initArgs ...string) Repo {
	t.Helper()
	return NewAt(t, filepath.Join(t.TempDir(), "project"), initArgs...)
}

// NewAt is New in a folder of the caller's choice.
func NewAt(t testing.TB, dir string, initArgs ...string) Repo {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	r := At(t, dir)
	r.Git(append([]string{"init", "--quiet", "--initial-branch=trunk"}, initArgs...)...)
	r.identify()
	r.Commit("README.md", "# project\n", "Start the project")
	return r
}

// At wraps a repository that exists.
func At(t testing.TB, dir string) Repo { return Repo{Dir: dir, t: t} }

// Clone clones r into a new folder.
func (r Repo) Clone(cloneArgs ...string) Repo {
	r.t.Helper()
	clone := At(r.t, filepath.Join(r.t.TempDir(), "clone"))
	r.Git(append(append([]string{"clone", "--quiet"}, cloneArgs...), "file://"+r.Dir, clone.Dir)...)
	clone.identify()
	return clone
}

func (r Repo) identify() {
	r.t.Helper()
	r.Git("config", "user.name", "Test User")
	r.Git("config", "user.email", "user@agentbox.example")
}

// Git runs plain git and returns its trimmed standard output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("git", append([]string{"-C", r.Dir}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// Write puts a file in the work tree.
func (r Repo) Write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

// Commit writes and commits one file, ignored or not, and returns the commit's id.
func (r Repo) Commit(name, content, message string) string {
	r.t.Helper()
	r.Write(name, content)
	r.Git("--literal-pathspecs", "add", "--force", "--", name)
	r.Git("commit", "--quiet", "--message", message)
	return r.Git("rev-parse", "HEAD")
}
