package transfer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/git"
	"agentbox/internal/gittest"
)

// TestMain also plays the remote's helper: helper GUEST URL, with no guest when it is stopped.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "helper" {
		gittest.Main(m)
		return
	}
	ctx := context.Background()
	repo, sandbox, err := ParseRemoteURL(os.Args[3])
	if guest := os.Args[2]; err == nil && guest != "" {
		_, err = Fetch(ctx, FetchOptions{Repo: repo, Sandbox: sandbox, UploadPack: uploadPack(guest), SavedOnly: true})
	}
	if err == nil {
		err = ServeSaved(ctx, repo, sandbox, os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestPlainGitFetchesFromTheRemote(t *testing.T) {
	host := gittest.NewAt(t, filepath.Join(t.TempDir(), "it's 100% @[odd]: $HOME"))
	guest := gittest.New(t)
	host.Git("tag", "mine")
	host.Git("config", "fetch.pruneTags", "true")
	helper, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	point := func(guestDir string) {
		if err := AddRemote(t.Context(), host.Dir, "box", []string{helper, "helper", guestDir}); err != nil {
			t.Fatal(err)
		}
	}
	point("")
	host.Git("fetch", "--all")

	point(guest.Dir)
	id := guest.Commit("a", "a\n", "Add a")
	guest.Git("tag", "v9")
	host.Git("fetch", "sandbox-box")
	point("")
	host.Git("fetch", "--all", "--tags")
	host.Git("fetch", "sandbox-box", "trunk")
	if got := host.Git("rev-parse", "FETCH_HEAD", "sandbox-box/trunk"); got != id+"\n"+id {
		t.Errorf("got %s, want %s", got, id)
	}
	wantRefs(t, host, "refs/heads/trunk", "refs/remotes/sandbox-box/trunk", "refs/sandboxes/box/trunk", "refs/tags/mine")

	if err := (git.Repo{Dir: host.Dir}).Do(t.Context(), "push", "sandbox-box", "trunk:pushed"); err == nil || !strings.Contains(err.Error(), "no-push") {
		t.Errorf("push: %v", err)
	}

	host.Git("update-ref", RescuePrefix+"box/today/a", id)
	host.Git("update-ref", "refs/sandboxes/box2/trunk", id)
	for range 2 {
		if err := RemoveRemote(t.Context(), host.Dir, "box"); err != nil {
			t.Fatal(err)
		}
	}
	wantRefs(t, host, RescuePrefix+"box/today/a", "refs/heads/trunk", "refs/sandboxes/box2/trunk", "refs/tags/mine")
	if remotes := host.Git("remote"); remotes != "" {
		t.Errorf("remotes left: %s", remotes)
	}
}

func TestParseRemoteURLRefusesOthers(t *testing.T) {
	for _, url := range []string{"", "/sandbox/box", urlPrefix + "box", urlPrefix + "../x", urlPrefix + "box/%zz"} {
		if _, _, err := ParseRemoteURL(url); err == nil {
			t.Errorf("%q passed", url)
		}
	}
}
