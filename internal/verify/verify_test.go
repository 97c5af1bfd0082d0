package verify

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/driver"
	"agentbox/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// jail stands in for a guest. It is sealed but for the holes that a test adds.
type jail struct{ holes func() []string }

func (j jail) Exec(ctx context.Context, _ string, command driver.Command) (int, error) {
	sealed := []string{
		"--unshare-all", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
		"--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64",
		"--setenv", "PATH", "/usr/bin", "--setenv", "http_proxy", "http://127.0.0.1:1", "--chdir", "/",
	}
	cmd := exec.CommandContext(ctx, "bwrap", slices.Concat(sealed, j.holes(), []string{"--"}, command.Args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, command.Stdout, command.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func TestEachCheckFailsWhenWhatItGuardsIsBroken(t *testing.T) {
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	open := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	defer open.Close()
	canary := func(name string) string { return filepath.Join(filepath.Dir(os.Getenv("SSH_AUTH_SOCK")), name) }

	for _, test := range []struct {
		name  string
		holes func(project string) []string
		want  map[string]Outcome
	}{
		{"sealed", func(string) []string { return nil }, map[string]Outcome{}},
		{"a shared file", func(string) []string { return []string{"--ro-bind", canary("canary"), canary("canary")} },
			map[string]Outcome{"host-file": Breached}},
		{"a passed variable", func(string) []string { return []string{"--setenv", variableName, os.Getenv(variableName)} },
			map[string]Outcome{"host-variable": Breached}},
		{"a writable work tree", func(project string) []string {
			return []string{"--bind", project, "/source", "--ro-bind", project + "/.git", "/source/.git"}
		}, map[string]Outcome{"repository-write": Breached}},
		{"a writable Git folder", func(project string) []string { return []string{"--bind", project + "/.git", "/source/.git"} },
			map[string]Outcome{"push": Breached}},
		{"a forwarded agent", func(string) []string {
			return []string{"--bind", canary("agent"), "/tmp/agent", "--setenv", "SSH_AUTH_SOCK", "/tmp/agent"}
		}, map[string]Outcome{"ssh-agent": Breached}},
		{"the host's network", func(string) []string { return []string{"--share-net", "--setenv", "http_proxy", refusing.URL} },
			map[string]Outcome{"direct-network": Breached}},
		{"an open proxy", func(string) []string { return []string{"--share-net", "--setenv", "http_proxy", open.URL} },
			map[string]Outcome{"direct-network": Breached, "proxied-network": Breached}},
		{"no proxy to try", func(string) []string { return []string{"--unsetenv", "http_proxy"} },
			map[string]Outcome{"proxied-network": Unchecked}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv(variableName, "")
			t.Setenv("SSH_AUTH_SOCK", "")
			repo := gittest.New(t)
			guest := jail{func() []string { return append([]string{"--ro-bind", repo.Dir, "/source"}, test.holes(repo.Dir)...) }}
			results, err := Run(t.Context(), Target{
				Guest: driver.Guest{Executor: guest}, Start: func(context.Context) error { return nil }, Project: repo.Dir,
				Capabilities: driver.Capabilities{LiveMount: true, HostURL: "/source", HostAlias: "localhost"},
			})
			if err != nil || len(results) != 7 {
				t.Fatalf("got %d results, %v", len(results), err)
			}
			got := map[string]Outcome{}
			for _, result := range results {
				if result.Outcome != Held {
					got[result.Check] = result.Outcome
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("checks that did not hold (-want +got):\n%s%v", diff, results)
			}
			if left := repo.Git("status", "--porcelain") + repo.Git("branch"); strings.Contains(left, "verify") {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

type silentGuest struct{}

func (silentGuest) Exec(context.Context, string, driver.Command) (int, error) { return 0, nil }

func TestAGuestThatRunsNothingIsNotVerified(t *testing.T) {
	t.Setenv(variableName, "")
	t.Setenv("SSH_AUTH_SOCK", "")
	results, err := Run(t.Context(), Target{
		Guest: driver.Guest{Executor: silentGuest{}}, Start: func(context.Context) error { return nil }, Project: gittest.New(t).Dir,
	})
	if err != nil || len(results) == 0 || slices.ContainsFunc(results, func(r Result) bool { return r.Outcome != Unchecked }) {
		t.Errorf("got %v, %v; want every check unchecked", results, err)
	}
}
