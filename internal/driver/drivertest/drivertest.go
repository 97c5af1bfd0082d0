// Package drivertest is the contract that every backend passes.
package drivertest

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/gittest"
)

const (
	name        = "agentbox-contract"
	defaultRule = "default.example:443"
	patience    = 2 * time.Minute
)

// contract is one machine, which the clauses use in turn and leave running.
type contract struct {
	driver.Driver
	template driver.Template
	host     gittest.Repo
}

// Run holds a backend to the contract. The backend has the named template, and
// folders of its own. The caller's TestMain calls gittest.Main.
func Run(t *testing.T, backend driver.Driver, template string) {
	stored, err := backend.Templates(t.Context())
	must(t, err)
	i := slices.IndexFunc(stored, func(candidate driver.Template) bool { return candidate.Name == template })
	if i < 0 || stored[i].Digest == "" {
		t.Fatalf("Templates = %v, want %s with a digest", stored, template)
	}
	folder, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	c := contract{backend, stored[i], gittest.NewAt(t, filepath.Join(folder, "a project"))}
	if !t.Run("absent", c.absent) {
		return
	}
	t.Cleanup(func() { must(t, backend.Remove(context.Background(), name)) })
	if !t.Run("create", c.create) {
		return
	}
	t.Run("clone", c.clone)
	t.Run("arguments", c.arguments)
	t.Run("identity", c.identity)
	t.Run("streams", c.streams)
	t.Run("terminal", c.terminal)
	t.Run("cancel", c.cancel)
	t.Run("rules", c.rules)
	t.Run("connections", c.connections)
	t.Run("ports and restart", c.restart)
	t.Run("remove", c.remove)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rule(t *testing.T, text string) allowlist.Rule {
	t.Helper()
	parsed, err := allowlist.Parse(text)
	must(t, err)
	return parsed
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// sh runs a script in the clone, and returns its status and trimmed output.
func (c contract) sh(t *testing.T, script string, args ...string) (int, string) {
	t.Helper()
	var stdout, stderr strings.Builder
	status, err := c.Exec(t.Context(), name, driver.Command{
		Args: append([]string{"sh", "-c", script, "sh"}, args...), Dir: c.host.Dir, Stdout: &stdout, Stderr: &stderr,
	})
	must(t, err)
	return status, strings.TrimSpace(stdout.String() + stderr.String())
}

func (c contract) expect(t *testing.T, want, script string, args ...string) {
	t.Helper()
	if status, got := c.sh(t, script, args...); status != 0 || got != want {
		t.Errorf("%s: status %d and %q, want %q", script, status, got, want)
	}
}

func (c contract) expectState(t *testing.T, want driver.State) {
	t.Helper()
	machine, err := c.Inspect(t.Context(), name)
	must(t, err)
	all, err := c.List(t.Context())
	must(t, err)
	listed := driver.Absent
	if i := slices.IndexFunc(all, func(m driver.Machine) bool { return m.Name == name }); i >= 0 {
		listed = all[i].State
	}
	if machine.State != want || listed != want {
		t.Fatalf("Inspect says %s and List %s, want %s", machine.State, listed, want)
	}
}

func (c contract) absent(t *testing.T) {
	c.expectState(t, driver.Absent)
	must(t, errors.Join(c.Stop(t.Context(), name), c.Remove(t.Context(), name)))
	if _, err := c.Start(t.Context(), name); err == nil {
		t.Error("Start made a machine")
	}
	if status, err := c.Exec(t.Context(), name, driver.Command{Args: []string{"true"}}); err == nil {
		t.Errorf("Exec gave status %d, want an error", status)
	}
	if c.RemoveTemplate(t.Context(), "docker.io/library/never-built:v1") == nil {
		t.Error("RemoveTemplate removed a template that does not exist")
	}
	c.expectState(t, driver.Absent)
}

func (c contract) create(t *testing.T) {
	c.host.Git("switch", "--create", "feature/ü")
	c.host.Commit("tracked.txt", "committed", "Add a file")
	c.host.Write("untracked.txt", "not committed")
	created, err := c.Create(t.Context(), driver.Spec{
		Name: name, Project: c.host.Dir, Branch: "feature/ü", Template: c.template,
		Allow: []allowlist.Rule{rule(t, defaultRule)}, CPUs: 1, Memory: 1 << 30, Disk: 8 << 30,
	})
	must(t, err)
	c.expectState(t, driver.Running)
	machine, err := c.Inspect(t.Context(), name)
	must(t, err)
	if created.State != driver.Running || machine.Project != c.host.Dir || machine.Workspace != c.host.Dir || machine.TemplateDigest != c.template.Digest {
		t.Errorf("Create = %+v and Inspect = %+v", created, machine)
	}
	must(t, errors.Join(c.Admit(t.Context(), name), c.ApplyLogins(t.Context(), name), c.Relocate(t.Context(), name, c.host.Dir)))
}

func (c contract) clone(t *testing.T) {
	c.expect(t, "feature/ü", "git branch --show-current")
	c.expect(t, "committed", "cat tracked.txt && test ! -e untracked.txt")
	c.expect(t, c.host.Git("rev-parse", "trunk"), "git rev-parse host/trunk")
	c.expect(t, "", "test ! -e .git/objects/info/alternates && git fsck --no-progress")

	url := c.Capabilities().HostURL
	later := c.host.Commit("later.txt", "later", "Add another")
	c.expect(t, later, `git fetch --quiet "$1" feature/ü && git rev-parse FETCH_HEAD`, url)
	if status, said := c.sh(t, `git push "$1" HEAD:refs/heads/pushed`, url); status == 0 || c.host.Git("branch", "--list", "pushed") != "" {
		t.Errorf("the guest pushed to the host: %s", said)
	}
	c.expect(t, "", "echo private >guest.txt")
	if seen := c.host.Git("status", "--porcelain"); seen != "?? untracked.txt" {
		t.Errorf("the host's work tree changed: %s", seen)
	}
}

func (c contract) remove(t *testing.T) {
	must(t, c.Remove(t.Context(), name))
	c.absent(t)
	if ports, _ := c.Ports(t.Context(), name); len(ports) > 0 {
		t.Errorf("the ports %v outlive the machine", ports)
	}
}
