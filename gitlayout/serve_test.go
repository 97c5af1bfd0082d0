package gitlayout

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"agentbox/internal/git"
	"agentbox/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func listen(t *testing.T, host gittest.Repo) (url string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				_ = ServeReadOnly(t.Context(), host.Dir, conn)
			})
		}
	})
	return "git://" + listener.Addr().String() + "/host"
}

func cloneFrom(t *testing.T, host gittest.Repo) gittest.Repo {
	t.Helper()
	guest := gittest.At(t, t.TempDir())
	guest.Git("clone", "--quiet", "--origin=host", "--branch="+host.Git("branch", "--show-current"), listen(t, host), ".")
	return guest
}

func TestCloneAndFetch(t *testing.T) {
	for name, newHost := range map[string]func(*testing.T) gittest.Repo{
		"plain":  func(t *testing.T) gittest.Repo { return gittest.New(t) },
		"sha256": func(t *testing.T) gittest.Repo { return gittest.New(t, "--object-format=sha256") },
		"shallow": func(t *testing.T) gittest.Repo {
			origin := gittest.New(t)
			origin.Commit("old", "old\n", "Add old")
			return origin.Clone("--depth=1")
		},
		"worktree of a bare repository": func(t *testing.T) gittest.Repo {
			linked := gittest.At(t, filepath.Join(t.TempDir(), "linked"))
			gittest.New(t).Clone("--bare").Git("worktree", "add", "--quiet", "-b", "feat", linked.Dir)
			return linked
		},
	} {
		t.Run(name, func(t *testing.T) {
			host := newHost(t)
			guest := cloneFrom(t, host)
			// Enough commits of its own for several rounds of negotiation.
			for i := range 40 {
				guest.Git("-c", "user.name=Agent", "-c", "user.email=agent@agentbox.test", "commit", "--allow-empty", "--message", fmt.Sprint(i))
			}
			id := host.Commit("a", "a\n", "Add a")
			host.Git("tag", "--annotate", "--message=One", "v1")
			guest.Git("fetch", "host")
			if got := guest.Git("rev-parse", "@{upstream}", "v1^{}"); got != id+"\n"+id {
				t.Errorf("got %s, want %s", got, id)
			}
		})
	}
}

func TestTheCheckedOutBranchIsNamed(t *testing.T) {
	host := gittest.New(t)
	guest := cloneFrom(t, host)
	host.Git("switch", "--quiet", "--create", "release/1")
	if got := guest.Git("ls-remote", "--symref", "host", "HEAD"); !strings.HasPrefix(got, "ref: refs/heads/release/1\tHEAD") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyFetchesAreServed(t *testing.T) {
	host := gittest.New(t)
	host.Git("config", "daemon.receivepack", "true")
	guest := git.Repo{Dir: cloneFrom(t, host).Dir}
	before := host.Git("for-each-ref")
	for want, args := range map[string][]string{
		"agentbox merge": {"push", "host", "trunk:pushed"},
		"only git fetch": {"archive", "--remote=host", "trunk"},
		"--depth":        {"fetch", "--depth=1", "host"},
	} {
		if err := guest.Do(t.Context(), args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("git %s: %v", args, err)
		}
	}
	if after := host.Git("for-each-ref"); after != before {
		t.Errorf("the host's refs became %s", after)
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	host := gittest.New(t)
	for _, said := range []string{"00", "0019git-upload-pack /host"} {
		client, server := net.Pipe()
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, _ = client.Write([]byte(said))
			if len(said) > 2 {
				_, _ = client.Read(make([]byte, 1))
			}
			cancel()
		}()
		if err := ServeReadOnly(ctx, host.Dir, server); !errors.Is(err, context.Canceled) {
			t.Errorf("after %q: %v", said, err)
		}
		_ = server.Close()
	}
}

func TestServeRefusesAMalformedGreeting(t *testing.T) {
	host := gittest.New(t)
	for _, said := range []string{"GET / HTTP/1.1\r\n\r\n", "2014git-upload-pack " + strings.Repeat("x", 0x2000)} {
		client, server := net.Pipe()
		go func() { _, _ = client.Write([]byte(said)); _ = client.Close() }()
		if err := ServeReadOnly(t.Context(), host.Dir, server); err == nil || !strings.Contains(err.Error(), "did not start") {
			t.Errorf("after %.20q: %v", said, err)
		}
		_ = server.Close()
	}
}
