package secrets_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/assert"
	"agentbox/internal/git"
	"agentbox/internal/gittest"
	"agentbox/internal/secrets"
)

const literalToken = "_authToken=made-up\n"

type statuses map[string]secrets.Status

func TestMain(m *testing.M) { gittest.Main(m) }

func scan(t *testing.T, repo gittest.Repo, options secrets.Options, want statuses) secrets.Report {
	t.Helper()
	report, err := secrets.Scan(t.Context(), git.Repo{Dir: repo.Dir}, options)
	assert.NoError(t, err)
	got := statuses{}
	for _, finding := range report.Findings {
		got[finding.Path] = finding.Status
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
	if text := fmt.Sprint(report); strings.Contains(text, "made-up") {
		t.Errorf("the report quotes a secret: %s", text)
	}
	return report
}

func TestIgnoredFilesCountOnlyUnderALiveMount(t *testing.T) {
	repo := gittest.New(t)
	repo.Commit(".gitignore", ".env*\nnode_modules/\n", "Ignore files")
	repo.Commit(".env.production", "A=made-up\n", "Force a secret in")
	repo.Commit(".env.example", "A=\n", "Add an example")
	repo.Write("odd \n folder/id_rsa", madeUpKey)
	repo.Write(".env", "A=made-up\n")
	repo.Write("node_modules/a/.env", "A=published\n")
	repo.Write("node_modules/a/test/server.key", madeUpKey)
	repo.Write("node_modules/a/server.key", madeUpKey)
	gittest.NewAt(t, filepath.Join(repo.Dir, "nested")).Write("credentials.json", "{}")

	want := statuses{".env.production": secrets.Tracked, "odd \n folder/id_rsa": secrets.Untracked}
	scan(t, repo, secrets.Options{}, want)
	want[".env"], want["node_modules/a/server.key"], want["nested/credentials.json"] = secrets.Ignored, secrets.Ignored, secrets.Untracked
	scan(t, repo, secrets.Options{LiveMount: true}, want)
}

func TestATrackedFileIsJudgedAsCommittedStagedAndOnDisk(t *testing.T) {
	repo := gittest.New(t)
	for _, folder := range []string{"clean", "staged", "edited"} {
		repo.Commit(folder+"/.npmrc", "save-exact=true\n", "Add settings")
	}
	repo.Commit("committed/.npmrc", literalToken, "Add a token")
	repo.Git("rm", "committed/.npmrc")
	repo.Write("staged/.npmrc", literalToken)
	repo.Git("add", "staged")
	repo.Write("staged/.npmrc", "")
	repo.Write("edited/.npmrc", literalToken)
	scan(t, repo, secrets.Options{}, statuses{"committed/.npmrc": secrets.Tracked, "staged/.npmrc": secrets.Tracked, "edited/.npmrc": secrets.Tracked})
}

func TestHistoryNamesWhatBranchesAndTagsReach(t *testing.T) {
	repo := gittest.New(t)
	repo.Commit(".env", "A=made-up\n", "Add a secret")
	repo.Git("rm", ".env")
	repo.Commit(".npmrc", "save-exact=true\n", "Remove it")
	repo.Git("switch", "--detach")
	repo.Commit("id_rsa", madeUpKey, "Add a key")
	repo.Git("tag", "v1")
	repo.Commit("unreachable/.env", "A=made-up\n", "Add another")
	repo.Git("switch", "trunk")

	if diff := cmp.Diff([]string{".env", "id_rsa"}, scan(t, repo, secrets.Options{}, statuses{}).History); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
	if history := scan(t, repo, secrets.Options{SkipHistory: true}, statuses{}).History; history != nil {
		t.Errorf("history was searched: %v", history)
	}
}

func TestCredentialsInGitsConfiguration(t *testing.T) {
	for _, c := range []struct {
		key, value string
		secret     bool
	}{
		{"remote.origin.url", "https://me:made-up@code.example/a", true},
		{"remote.origin.url", "https://glpat-made-up@code.example/a", true},
		{"url.https://me:made-up@code.example/.insteadOf", "https://code.example/", true},
		{"http.extraHeader", "Authorization: made-up", true},
		{"credential.helper", "!echo password=made-up", true},
		{"remote.origin.url", "https://me@code.example/a", false},
		{"remote.origin.url", "git@code.example:a", false},
		{"credential.helper", "!echo password=$TOKEN", false},
	} {
		t.Run(c.key, func(t *testing.T) {
			t.Parallel()
			repo := gittest.New(t)
			repo.Git("config", c.key, c.value)
			want := statuses{}
			scan(t, repo, secrets.Options{}, want)
			if c.secret {
				want[".git/config"] = secrets.GitConfig
			}
			scan(t, repo, secrets.Options{LiveMount: true}, want)
		})
	}
}

func TestSubmodulesAreSearchedUnderALiveMount(t *testing.T) {
	repo := gittest.New(t)
	repo.Git("-c", "protocol.file.allow=always", "submodule", "add", gittest.New(t).Dir, "lib")
	repo.Write("lib/.env", "A=made-up\n")
	repo.Git("-C", "lib", "remote", "set-url", "origin", "https://me:made-up@code.example/lib")
	scan(t, repo, secrets.Options{}, statuses{})
	scan(t, repo, secrets.Options{LiveMount: true}, statuses{"lib/.env": secrets.Untracked, ".git/modules/lib/config": secrets.GitConfig})
}

func TestScanReadsOnlyRegularFilesOfBoundedSize(t *testing.T) {
	repo := gittest.New(t)
	outside := filepath.Join(t.TempDir(), "token")
	assert.NoError(t, os.WriteFile(outside, []byte(literalToken), 0o600))
	assert.NoError(t, os.Symlink(outside, filepath.Join(repo.Dir, ".npmrc")))
	repo.Commit(".pypirc", "", "Add settings")
	assert.NoError(t, os.Remove(filepath.Join(repo.Dir, ".pypirc")))
	assert.NoError(t, syscall.Mkfifo(filepath.Join(repo.Dir, ".pypirc"), 0o600))
	repo.Write("large/.npmrc", strings.Repeat("\n", secrets.MaxContent+1))
	scan(t, repo, secrets.Options{LiveMount: true}, statuses{"large/.npmrc": secrets.Untracked})
}

func TestScanWorksBeforeTheFirstCommit(t *testing.T) {
	repo := gittest.At(t, t.TempDir())
	repo.Git("init")
	repo.Write(".env", "A=made-up\n")
	scan(t, repo, secrets.Options{}, statuses{".env": secrets.Untracked})
}
