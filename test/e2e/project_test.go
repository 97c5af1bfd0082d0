//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentbox/internal/gittest"
	"agentbox/registry"
)

const commandLimit = 10 * time.Minute

// project is a repository in the workspace. Only one at a time has the sandbox.
type project struct {
	gittest.Repo
	t *testing.T
}

func newProject(t *testing.T) project {
	t.Helper()
	return projectAt(t, gittest.NewAt(t, newFolder(t)))
}

func newFolder(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(workspace(), "project-")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func projectAt(t *testing.T, repo gittest.Repo) project {
	t.Helper()
	clean := func() {
		if err := removeRegistered(); err != nil {
			t.Fatal(err)
		}
	}
	clean()
	t.Cleanup(func() {
		if t.Failed() {
			logConsole(t)
		}
		if !*keep {
			clean()
		}
	})
	return project{repo, t}
}

// removeRegistered deletes the suite's sandbox, if the suite's registry has it.
func removeRegistered() error {
	records := registry.Registry{Dir: workspace("state", "agentbox", "registry")}
	record, err := records.Get(sandboxName)
	if errors.Is(err, registry.ErrNotRegistered) {
		return nil
	}
	if err != nil || !strings.HasPrefix(record.Project, workspace()+"/") {
		return errors.Join(fmt.Errorf("%s is not in the workspace", record.Project), err)
	}
	// Marked as half removed, it goes without the boots that the checks would take.
	record.Ready = false
	if err := records.Put(record); err != nil {
		return err
	}
	if output, err := exec.Command("agentbox", "remove", "--yes", record.Project).CombinedOutput(); err != nil {
		return fmt.Errorf("remove the sandbox: %w\n%s", err, output)
	}
	return nil
}

// in is the same project, for a subtest.
func (p project) in(t *testing.T) project { return project{gittest.At(t, p.Dir), t} }

func (p project) create() project {
	p.t.Helper()
	p.agentbox("create")
	return p
}

func (p project) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	p.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "agentbox", args...)
	cmd.Dir = p.Dir
	return cmd
}

// expect runs a command that must end with the status, and returns its trimmed streams.
func expect(t *testing.T, status int, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want status %d\n%s%s", cmd, err, status, &out, &errs)
	}
	return strings.TrimSpace(out.String()), strings.TrimSpace(errs.String())
}

// agentbox returns the output of a command that must succeed.
func (p project) agentbox(args ...string) string {
	p.t.Helper()
	stdout, _ := expect(p.t, 0, p.command(args...))
	return stdout
}

// refused returns the message of a command that must fail.
func (p project) refused(args ...string) string {
	p.t.Helper()
	_, stderr := expect(p.t, 1, p.command(args...))
	return stderr
}

func (p project) guest(script string) string {
	p.t.Helper()
	return p.agentbox("exec", "--", "sh", "-ec", script)
}

// guestFails returns both streams of a guest's command that must fail.
func (p project) guestFails(command string) string {
	p.t.Helper()
	return p.guest("if (" + command + ") 2>&1; then exit 1; fi")
}

func (p project) guestCommit(file string) string {
	p.t.Helper()
	return p.guest(fmt.Sprintf("echo %s >%[1]s; git add %[1]s; git commit -qm 'Add %[1]s'; git rev-parse HEAD", file))
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q is in: %.300q", part, text[max(0, at-100):])
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// server is a web server on the host's loopback.
type server struct {
	*httptest.Server
	port        string
	connections atomic.Int64
}

func newServer(t *testing.T, handler http.Handler) *server {
	t.Helper()
	s := &server{Server: httptest.NewUnstartedServer(handler)}
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	_, s.port, _ = net.SplitHostPort(s.Listener.Addr().String())
	return s
}

func (s *server) rule() string { return "localhost:" + s.port }

func (s *server) guestURL() string { return "http://" + hostAlias + ":" + s.port }

func says(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) })
}
