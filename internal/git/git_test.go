package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestNothingInTheRepositoryRuns(t *testing.T) {
	project := gittest.New(t)
	hook := filepath.Join(project.Dir, ".git", "post-commit")
	if err := os.WriteFile(hook, []byte("#!/bin/sh\ntouch \"$0.ran\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	project.Git("config", "core.hooksPath", filepath.Dir(hook))
	project.Git("config", "core.fsmonitor", hook)
	if err := (Repo{project.Dir}).Do(t.Context(), "commit", "--allow-empty", "--message=Guarded"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(hook + ".ran"); err == nil {
		t.Fatal("the repository's program ran")
	}
	project.Git("commit", "--allow-empty", "--message=Plain")
	if _, err := os.Stat(hook + ".ran"); err != nil {
		t.Errorf("plain git does not run it either: %v", err)
	}
}

func TestNeitherAReplacementNorACallersVariableIsBelieved(t *testing.T) {
	project, other := gittest.New(t), gittest.New(t)
	project.Git("replace", project.Commit("a", "a\n", "True"), "HEAD~")
	t.Setenv("GIT_DIR", filepath.Join(other.Dir, ".git"))
	if got, err := (Repo{project.Dir}).Output(t.Context(), "log", "-1", "--format=%s"); got != "True" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFailureIsNotANo(t *testing.T) {
	repo := Repo{gittest.New(t).Dir}
	for key, want := range map[string]bool{"user.name": true, "user.absent": false} {
		if got, err := repo.Test(t.Context(), "config", "--get", key); got != want || err != nil {
			t.Errorf("%s: got %v, %v", key, got, err)
		}
	}
	_, err := repo.Test(t.Context(), "-c", "a.b=c", "cat-file", "-e", "bad\u202ename")
	if !Exited(err, 128) || !strings.HasPrefix(err.Error(), "git cat-file: ") || strings.Contains(err.Error(), "\u202e") {
		t.Errorf("got %q", err)
	}
}

func TestRecordsKeepAnyName(t *testing.T) {
	project := gittest.New(t)
	project.Write(" a\nb\n", "")
	for option, want := range map[string][]string{"--others": {" a\nb\n"}, "--deleted": nil} {
		if got, err := (Repo{project.Dir}).Records(t.Context(), "ls-files", "-z", option); !slices.Equal(got, want) || err != nil {
			t.Errorf("%s: got %q, %v", option, got, err)
		}
	}
}
