package sbx_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kballard/go-shellquote"

	"agentbox/sbx"
)

// scripted is an sbx of that version which answers by a shell `case` on its
// arguments. calls returns what it was asked, but for its version.
func scripted(t *testing.T, version string, cases ...string) (client *sbx.Client, calls func() string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "sbx")
	script := "#!/bin/sh\n[ \"$1\" != version ] || { echo 'sbx version: v" + version + " 0a1b'; exit; }\n" +
		"echo \"$*\" >>\"$0.calls\"\ncase \"$*\" in\n" + strings.Join(cases, "\n") + "\nesac\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return &sbx.Client{Program: program}, func() string {
		text, _ := os.ReadFile(program + ".calls")
		return string(text)
	}
}

func answer(command, stdout string) string {
	return shellquote.Join(command) + "*) printf '%s\\n' " + shellquote.Join(stdout) + ";;"
}

func failure(stderr string) string {
	return "*) printf '%s\\n' " + shellquote.Join(stderr) + " >&2; exit 1;;"
}

func expect[T any](t *testing.T, want, got T, err error) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v, (-want +got):\n%s", err, diff)
	}
}

const listed = `[{"name":"demo","status":"running"}]`

func TestVersionLines(t *testing.T) {
	for line, want := range map[string]sbx.Version{
		"sbx version: v0.39.0 0a1b":     {Minor: 39},
		"sbx version: v0.42.0-rc5 0a1b": {Minor: 42},
		"sbx version v0.54.1 0a1b":      {Minor: 54, Patch: 1},
		"sbx version v1.2.3":            {Major: 1, Minor: 2, Patch: 3},
		"something else 1.2.3":          {},
	} {
		program := filepath.Join(t.TempDir(), "sbx")
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho "+line), 0o700); err != nil {
			t.Fatal(err)
		}
		got, err := (&sbx.Client{Program: program}).Version(t.Context())
		if got != want || (err != nil) != (want == sbx.Version{}) {
			t.Errorf("%q gives %v, %v", line, got, err)
		}
	}
	if !(sbx.Version{Major: 1}).Traits().TooNew {
		t.Error("1.0.0 counts as known")
	}
}

func TestEachGenerationOfJSON(t *testing.T) {
	const (
		row   = `"name":"demo","id":"1","agent":"shell","status":"running","workspaces":["/src/demo"]`
		image = `"id":"a3d0","tag":"v1","flavor":"shell","created_at":"2026-09-04T18:54:27Z","size":5`
		first = `"2026-09-04T18:00:00Z"`
		last  = `"host":"a.example:443","reason":"no rule","last_seen":"2026-09-04T19:00:00Z"`
	)
	oldLog := `{"blocked_hosts":[{` + last + `,"vm_name":"demo","count_since":2,"since":` + first + `}],"allowed_hosts":[]}`
	for version, texts := range map[string]struct{ ls, templates, log string }{
		"0.39.0": {`{"sandboxes":[{` + row + `}]}`, `{"images":[{"repository":"docker.io/library/shell",` + image + `}]}`, oldLog},
		"0.47.0": {
			`{"sandboxes":[{` + row + `,"created_at":` + first + "}]}\nA new version is available",
			`{"images":[{"repository":"shell",` + image + `},{"repository":"<none>","tag":"<none>"}]}`, oldLog,
		},
		"0.54.1": {
			`[{` + row + `,"detached":true}]`, `[{"repository":"docker.io/library/shell",` + image + `}]`,
			`{"allowed":[{"host":"b.example:443"}],"blocked":[{` + last + `,"sandbox_id":"1","count":2,"first_seen":` + first + `}]}`,
		},
	} {
		t.Run(version, func(t *testing.T) {
			client, _ := scripted(t, version, answer("ls", texts.ls), answer("template ls", texts.templates), answer("policy log demo", texts.log))
			at := func(hour, minute, second int) time.Time {
				return time.Date(2026, 9, 4, hour, minute, second, 0, time.UTC)
			}
			rows, err := client.List(t.Context())
			expect(t, []sbx.Info{{Name: "demo", Status: sbx.Running, Workspaces: []string{"/src/demo"}}}, rows, err)
			templates, err := client.Templates(t.Context())
			expect(t, []sbx.Template{{Name: "docker.io/library/shell:v1", ID: "a3d0", Size: 5, Created: at(18, 54, 27)}}, templates, err)
			_, blocked, err := client.Sandbox("demo").Log(t.Context())
			expect(t, []sbx.Connections{{Host: "a.example:443", Reason: "no rule", Count: 2, First: at(18, 0, 0), Last: at(19, 0, 0)}}, blocked, err)
		})
	}
}

func TestAnUnknownListingIsNotAnEmptyOne(t *testing.T) {
	for text, empty := range map[string]bool{
		`{"sandboxes":[]}`: true, `{"sandboxes":null}`: true, `[]`: true, `null`: true,
		`{"items":[]}`: false, ``: false, `No sandboxes found.`: false, `[{"name":`: false,
	} {
		client, _ := scripted(t, "0.54.1", answer("ls", text))
		if rows, err := client.List(t.Context()); len(rows) > 0 || (err == nil) != empty {
			t.Errorf("%q gives %v, %v", text, rows, err)
		}
	}
}

func TestRulesAreThoseThatBearOnTheSandbox(t *testing.T) {
	client, _ := scripted(t, "0.47.0", answer("ls", listed), answer("policy ls", `{"rules":[
		{"id":"default-deny-all","applies_to":"all","resource_type":"network","decision":"deny","resources":["**"]},
		{"applies_to":"all","resource_type":"filesystem:read","decision":"allow","resources":["**"]},
		{"applies_to":"all","resource_type":"network","decision":"allow","resources":["off.example"],"status":"inactive"},
		{"applies_to":"all","resource_type":"network","decision":"allow","resources":["org.example"],"layer":"org"},
		{"applies_to":"all","resource_type":"network","decision":"deny","resources":["no.example"],"editable":true},
		{"applies_to":"sandbox:demo","resource_type":"network","decision":"allow","resources":["a.example","b.example"],"editable":true},
		{"applies_to":"sandbox:demo","name":"kit:demo","resource_type":"network","decision":"allow","resources":["kit.example"]},
		{"applies_to":"sandbox:demo2","resource_type":"network","decision":"allow","resources":["other.example"],"editable":true}]}`))
	rules, err := client.Sandbox("demo").Rules(t.Context())
	expect(t, []sbx.Rule{
		{"org.example", true, sbx.Organization}, {"no.example", false, sbx.Global},
		{"a.example", true, sbx.Own}, {"b.example", true, sbx.Own}, {"kit.example", true, sbx.Kit},
	}, rules, err)
	open, err := client.GloballyAllowed(t.Context())
	expect(t, []string{"org.example"}, open, err)
}

func TestLockedDownNeedsAVerdict(t *testing.T) {
	noRules := answer("policy ls", `{"rules":[]}`)
	client, _ := scripted(t, "0.54.1", noRules, `*) echo '{"allowed":false}'; exit 1;;`)
	open, err := client.GloballyAllowed(t.Context())
	expect(t, nil, open, err)
	client, _ = scripted(t, "0.54.1", noRules, answer("policy check", `{"allowed":true}`))
	open, err = client.GloballyAllowed(t.Context())
	expect(t, []string{"**"}, open, err)
	client, _ = scripted(t, "0.54.1", noRules, answer("policy check", `{}`))
	if _, err := client.GloballyAllowed(t.Context()); err == nil {
		t.Error("no verdict passed for Locked Down")
	}
}

func TestFailuresAreToldApart(t *testing.T) {
	for text, want := range map[string]error{
		"ERROR: Not authenticated to Docker\nSign in with: sbx login":                   sbx.ErrSignedOut,
		"Error: 401 Unauthorized: docker session has expired":                           sbx.ErrSignedOut,
		"error: your Docker session could not be refreshed due to a network issue":      sbx.ErrOffline,
		"error: global network policy has not been initialized\n  try: sbx policy init": sbx.ErrNoPolicy,
		"ERROR: sandbox 'demo' not found (run 'sbx ls' to see your sandboxes)":          sbx.ErrNotFound,
		`ERROR: 409 Conflict: sandbox "demo" already exists`:                            sbx.ErrExists,
	} {
		client, _ := scripted(t, "0.39.0", failure(text))
		_, listing := client.List(t.Context())
		_, running := client.Sandbox("demo").Exec(t.Context(), sbx.Command{Args: []string{"true"}})
		if !errors.Is(listing, want) || !errors.Is(running, want) {
			t.Errorf("%q gives %v and %v", text, listing, running)
		}
	}
	client, _ := scripted(t, "0.39.0", failure("error: \x1b[2Jodd"))
	if _, err := client.List(t.Context()); err == nil || !strings.Contains(err.Error(), "odd") || strings.Contains(err.Error(), "\x1b") {
		t.Errorf("an unknown failure gives %q", err)
	}
}

func TestAStuckDaemonIsNotWaitedFor(t *testing.T) {
	client, _ := scripted(t, "0.39.0", "*) sleep 1000;;")
	client.Timeout = 50 * time.Millisecond
	_, listing := client.List(t.Context())
	_, running := client.Sandbox("demo").Exec(t.Context(), sbx.Command{Args: []string{"true"}})
	for _, err := range []error{listing, running} {
		if !errors.Is(err, sbx.ErrStuck) || !strings.Contains(err.Error(), "sbx daemon restart") {
			t.Errorf("got %v", err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.List(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupt gives %v", err)
	}
}

func TestNoWriteCanBeGlobal(t *testing.T) {
	ctx := t.Context()
	client, calls := scripted(t, "0.47.0")
	for _, name := range []string{"", " ", "--all", "a b"} {
		box := client.Sandbox(name)
		secret := sbx.Secret{Service: "anthropic"}
		for i, err := range []error{
			box.Allow(ctx, "a.example"), box.Deny(ctx, "a.example"), box.RemoveRule(ctx, "a.example"),
			box.SetSecret(ctx, secret, "made-up"), box.RemoveSecret(ctx, secret), box.Stop(ctx), box.Remove(ctx, nil),
		} {
			if err == nil {
				t.Errorf("call %d took the name %q", i, name)
			}
		}
	}
	for _, pattern := range []string{"", "--sandbox=", "a.example,**"} {
		if client.Sandbox("demo").Allow(ctx, pattern) == nil {
			t.Errorf("Allow took %q", pattern)
		}
	}
	expect(t, "", calls(), nil)
}

func TestNothingOfTheHostIsPassedByAccident(t *testing.T) {
	ctx := t.Context()
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(t.TempDir(), "agent"))
	client, calls := scripted(t, "0.39.0", `ls*) echo "[{\"name\":\"$SSH_AUTH_SOCK\"}]";;`, `"secret set"*) cat >&2; exit 1;;`)
	box := client.Sandbox("demo")
	if _, err := box.Exec(ctx, sbx.Command{Args: []string{"env"}, Env: []string{"HOME"}}); err == nil {
		t.Error("Exec took a bare variable, whose value sbx would copy")
	}
	if box.Create(ctx, sbx.CreateOptions{}) == nil {
		t.Error("Create would mount the current folder")
	}
	expect(t, "", calls(), nil)
	rows, err := client.List(ctx)
	expect(t, []sbx.Info{{}}, rows, err)
	if err := box.SetSecret(ctx, sbx.Secret{Service: "openai"}, "made-up"); err == nil || strings.Contains(err.Error()+calls(), "made-up") {
		t.Errorf("SetSecret gives %v, after:\n%s", err, calls())
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestExecKeepsSbxOutOfTheOutput(t *testing.T) {
	client, _ := scripted(t, "0.39.0", `"exec demo"*) echo 'Sandbox demo started successfully'; shift 2; exec "$@";;`, answer("ls", "[]"))
	var stdout strings.Builder
	command := sbx.Command{Args: []string{"sh", "-c", "echo agentbox-exec 5; exit 1"}, Dir: "/", Stdout: &stdout}
	status, err := client.Sandbox("demo").Exec(t.Context(), command)
	expect(t, 1, status, err)
	expect(t, "agentbox-exec 5\n", stdout.String(), nil)

	command.Args, command.Stdout = []string{"yes"}, brokenWriter{}
	if _, err := client.Sandbox("demo").Exec(t.Context(), command); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("with nowhere to write: %v", err)
	}
}
