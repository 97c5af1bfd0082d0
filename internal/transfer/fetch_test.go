package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/git"
	"agentbox/internal/gittest"
)

func uploadPack(dir string) func(context.Context, io.Reader, io.Writer) error {
	return func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		cmd := git.Repo{Dir: dir}.Command(ctx, "upload-pack", ".")
		cmd.Stdin, cmd.Stdout = stdin, stdout
		return git.Run(cmd)
	}
}

func from(host, guest gittest.Repo) FetchOptions {
	return FetchOptions{Repo: host.Dir, Sandbox: "box", UploadPack: uploadPack(guest.Dir)}
}

func mustFetch(t *testing.T, options FetchOptions) []Ref {
	t.Helper()
	refs, err := Fetch(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return refs
}

func wantRefs(t *testing.T, repo gittest.Repo, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, strings.Fields(repo.Git("for-each-ref", "--format=%(refname)"))); diff != "" {
		t.Errorf("refs (-want +got):\n%s", diff)
	}
}

func TestFetchTakesBranchesAndNothingElse(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			host := gittest.NewAt(t, filepath.Join(t.TempDir(), `a:b "c" é`), "--object-format="+format)
			host.Git("config", "fetch.pruneTags", "true")
			host.Git("tag", "mine")
			guest := host.Clone()
			id := guest.Commit("a", "a\n", "Add a")
			guest.Git("tag", "--annotate", "--message=Shadow", "trunk")
			guest.Git("branch", "side", id)

			want := []Ref{{"refs/sandboxes/box/side", id}, {"refs/sandboxes/box/trunk", id}}
			if diff := cmp.Diff(want, mustFetch(t, from(host, guest))); diff != "" {
				t.Error(diff)
			}
			guest.Git("branch", "--move", "side", "side/deeper")
			mustFetch(t, from(host, guest))
			wantRefs(t, host, "refs/heads/trunk", "refs/remotes/sandbox-box/side/deeper", "refs/remotes/sandbox-box/trunk",
				"refs/sandboxes/box/side/deeper", "refs/sandboxes/box/trunk", "refs/tags/mine")
			host.Git("fsck", "--full")
			if _, err := os.Stat(filepath.Join(host.Dir, ".git", "FETCH_HEAD")); err == nil {
				t.Error("FETCH_HEAD was written")
			}
		})
	}
}

func TestFetchIntoAShallowLinkedWorktree(t *testing.T) {
	origin := gittest.New(t)
	origin.Commit("a", "a\n", "Add a")
	host := gittest.At(t, filepath.Join(t.TempDir(), "linked"))
	origin.Clone("--depth=1").Git("worktree", "add", "--quiet", "-b", "feat", host.Dir)
	guest := host.Clone()
	id := guest.Commit("b", "b\n", "Add b")
	mustFetch(t, from(host, guest))
	if got := host.Git("rev-parse", "sandbox-box/feat"); got != id {
		t.Errorf("got %s, want %s", got, id)
	}
}

func TestFetchRescueRefs(t *testing.T) {
	host := gittest.New(t)
	guest := host.Clone()
	id := guest.Commit("a", "a\n", "Add a")
	guest.Git("update-ref", RescuePrefix+"stash/0", id)
	options := from(host, guest)
	options.RescueStamp = "today"
	if diff := cmp.Diff([]Ref{{"refs/agentbox/rescue/box/today/stash/0", id}}, mustFetch(t, options)); diff != "" {
		t.Error(diff)
	}
	wantRefs(t, host, "refs/agentbox/rescue/box/today/stash/0", "refs/heads/trunk")
}

func TestFetchNamesNoPrivateCommit(t *testing.T) {
	host, stash := careless(t)
	guest := host.Clone()
	guest.Commit("a", "a\n", "Add a")
	var heard strings.Builder
	var listening sync.WaitGroup
	listening.Add(1)
	options := from(host, guest)
	options.UploadPack = func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		defer listening.Done()
		return uploadPack(guest.Dir)(ctx, io.TeeReader(stdin, &heard), stdout)
	}
	mustFetch(t, options)
	listening.Wait()
	if !strings.Contains(heard.String(), "have "+host.Git("rev-parse", "HEAD")) || strings.Contains(heard.String(), stash) {
		t.Errorf("the guest heard %q", heard.String())
	}
}

func TestRefusedFetchLeavesNothing(t *testing.T) {
	says := func(text string) func(*testing.T, gittest.Repo, *FetchOptions) {
		return func(_ *testing.T, _ gittest.Repo, options *FetchOptions) {
			options.UploadPack = func(_ context.Context, _ io.Reader, stdout io.Writer) error {
				_, err := io.WriteString(stdout, text)
				return err
			}
		}
	}
	id := strings.Repeat("a", 40)
	var many []string
	for i := range maxRefs + 1 {
		many = append(many, fmt.Sprintf("%s refs/heads/b%d", id, i))
	}
	for want, arrange := range map[string]func(*testing.T, gittest.Repo, *FetchOptions){
		"more than a fetch may take": func(_ *testing.T, guest gittest.Repo, options *FetchOptions) {
			noise := make([]byte, 200_000)
			_, _ = rand.Read(noise)
			guest.Commit("big", string(noise), "Add noise")
			options.MaxBytes = 100_000
		},
		"missingEmail": func(_ *testing.T, guest gittest.Repo, _ *FetchOptions) {
			guest.Write("raw", "tree "+guest.Git("rev-parse", "HEAD^{tree}")+"\nauthor nobody\ncommitter nobody\n\nBroken\n")
			guest.Write(".git/refs/heads/broken", guest.Git("hash-object", "-w", "--literally", "-t", "commit", "raw")+"\n")
		},
		"is not a commit": func(_ *testing.T, guest gittest.Repo, _ *FetchOptions) {
			guest.Write(".git/refs/heads/blob", guest.Git("rev-parse", "HEAD:README.md")+"\n")
		},
		"history is incomplete": func(_ *testing.T, guest gittest.Repo, _ *FetchOptions) {
			guest.Commit("a", "a\n", "Add a")
			guest.Write(".git/shallow", guest.Commit("b", "b\n", "Add b")+"\n")
		},
		"no end after": func(t *testing.T, _ gittest.Repo, options *FetchOptions) {
			options.Timeout = 300 * time.Millisecond
			options.UploadPack = func(context.Context, io.Reader, io.Writer) error { <-t.Context().Done(); return nil }
		},
		"the link is down": func(_ *testing.T, _ gittest.Repo, options *FetchOptions) {
			options.UploadPack = func(context.Context, io.Reader, io.Writer) error { return errors.New("the link is down") }
		},
		"cannot be part": func(_ *testing.T, _ gittest.Repo, options *FetchOptions) { options.Sandbox = "../heads" },
		"is not a ref":   says(packets("version 2", "")),
		"malformed":      says(packets(id+" refs/heads/../../heads/trunk", "")),
		"repeated":       says(packets(id+" refs/heads/a", id+" refs/heads/a", "")),
		"inside another": says(packets(id+" refs/heads/a", id+" refs/heads/a/b", "")),
		"at most 10000":  says(packets(append(many, "")...)),
		"list is too":    says(strings.Repeat(packets(id+" refs/tags/"+strings.Repeat("x", 60_000)), 600)),
		"early words":    says(packets("ERR \x1b[2Jearly words")),
		"late words": func(_ *testing.T, _ gittest.Repo, options *FetchOptions) {
			options.UploadPack = func(_ context.Context, stdin io.Reader, stdout io.Writer) error {
				_, _ = io.WriteString(stdout, packets(id+" refs/heads/a\x00side-band-64k", "", "NAK", "\x03\x1b[2Jlate words", ""))
				_, err := io.Copy(io.Discard, stdin)
				return err
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			host := gittest.New(t)
			guest := host.Clone()
			options := from(host, guest)
			arrange(t, guest, &options)
			files := func() []string {
				names, _ := filepath.Glob(filepath.Join(host.Dir, ".git", "objects", "*", "*"))
				return names
			}
			before := files()
			if _, err := Fetch(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\x1b") {
				t.Errorf("got %q", err)
			}
			wantRefs(t, host, "refs/heads/trunk")
			if diff := cmp.Diff(before, files()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
