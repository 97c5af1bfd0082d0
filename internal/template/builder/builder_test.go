package builder

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/driver"
)

// tree stands in for a guest: programs run under bubblewrap with this folder as "/".
type tree string

func (root tree) Exec(ctx context.Context, _ string, command driver.Command) (int, error) {
	jail := []string{"--unshare-all", "--die-with-parent", "--bind", string(root), "/", "--ro-bind", "/usr", "/usr", "--dev", "/dev",
		"--bind", filepath.Join(string(root), "usr/local"), "/usr/local", "--chdir", "/", "--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin"}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		jail = append(jail, "--ro-bind-try", dir, dir)
	}
	cmd := exec.CommandContext(ctx, "bwrap", slices.Concat(jail, []string{"--"}, command.Args)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	var exit *exec.ExitError
	if err := cmd.Run(); !errors.As(err, &exit) {
		return 0, err
	}
	return exit.ExitCode(), nil
}

func newGuest(t *testing.T, files map[string]string) (driver.Guest, string) {
	t.Helper()
	root := t.TempDir()
	write(t, filepath.Join(root, "tmp/keep"), "")
	write(t, filepath.Join(root, "etc/hostname"), "builder\n")
	// A test must not trim the disk that it runs on.
	write(t, filepath.Join(root, "usr/local/bin/fstrim"), "#!/bin/sh\ntouch /trimmed\n")
	for name, content := range files {
		write(t, filepath.Join(root, name), content)
	}
	return driver.Guest{Executor: tree(root)}, root
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestScriptRunsHoweverItWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":         "#!/bin/sh\necho ok\n",
		"no first line": "[[ a ]] && echo ok",
		"Windows":       "\ufeff#!/bin/sh\r\necho ok\r\n",
		"UTF-16":        "\xff\xfee\x00c\x00h\x00o\x00 \x00o\x00k\x00\r\x00\n\x00",
		"reads input":   "cat\necho ok\n",
		"stderr":        "echo ok >&2\n",
	} {
		t.Run(name, func(t *testing.T) {
			guest, root := newGuest(t, nil)
			script, err := ReadScript(write(t, filepath.Join(t.TempDir(), "setup"), text))
			if err != nil {
				t.Fatal(err)
			}
			var output strings.Builder
			if err := script.Run(t.Context(), guest, &output); err != nil || output.String() != "ok\n" {
				t.Errorf("Run = %v, with output %q", err, &output)
			}
			if left, _ := filepath.Glob(filepath.Join(root, "tmp/tmp.*")); len(left) > 0 {
				t.Errorf("the script stayed in the builder: %v", left)
			}
		})
	}
}

func TestReadScriptRefuses(t *testing.T) {
	for text, want := range map[string]string{"": "is empty", "\x7fELF\x00": "not text", strings.Repeat("#", maxScript+1): "larger than 1 MiB"} {
		_, err := ReadScript(write(t, filepath.Join(t.TempDir(), "setup"), text))
		wantError(t, err, want)
	}
	_, err := ReadScript(t.TempDir())
	wantError(t, err, "is a directory")
}

func TestScriptStopsAtAFailureAndItsOutputIsEscaped(t *testing.T) {
	guest, _ := newGuest(t, nil)
	script, err := ReadScript(write(t, filepath.Join(t.TempDir(), "setup"), `printf '\033[2J'; (exit 7); echo went on`))
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	wantError(t, script.Run(t.Context(), guest, &output), "status 7")
	if output.String() != `\x1b[2J` {
		t.Errorf("output = %q", &output)
	}
}

const (
	madeUp     = "0123456789abcdefghijklmnopqrstuvwxyz"
	privateKey = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n"
)

func TestAuditFindsEachCredential(t *testing.T) {
	for name, content := range map[string]string{
		"home/agent/.claude/.credentials.json": madeUp,
		"home/agent/.codex/auth.json":          madeUp,
		"home/agent/.claude.json":              `{"primaryApiKey": "` + madeUp + `"}`,
		"home/agent/.claude/settings.json":     `{"env":{"ANTHROPIC_API_KEY":"sk-ant-` + madeUp + `"}}`,
		"home/agent/.bashrc":                   "export GH_TOKEN=ghp_" + madeUp,
		"home/agent/src/.git/config":           "url = https://me:" + madeUp + "@git.example/a",
		"home/agent/-C \\t/.env":               madeUp,
		"root/.ssh/deploy":                     privateKey,
		"root/.npmrc":                          "//npm.example/:_authToken=" + madeUp,
		"etc/ssh/ssh_host_ed25519_key":         privateKey,
		"etc/apt/auth.conf.d/team.conf":        "machine apt.example login me password " + madeUp,
		"usr/local/etc/npmrc":                  "//npm.example/:_authToken=" + madeUp,
		"tmp/large.pem":                        "-----BEGIN CERTIFICATE" + strings.Repeat("a", 2<<20),
		"root/.profile":                        strings.Repeat("a", 2<<20),
	} {
		t.Run(name, func(t *testing.T) {
			guest, _ := newGuest(t, map[string]string{name: content, "home/agent/.npmrc": "fund=false"})
			err := Finish(t.Context(), guest)
			wantError(t, err, "\n  /"+name+": ")
			if err != nil && strings.Contains(err.Error(), madeUp) {
				t.Errorf("the error quotes the secret: %v", err)
			}
		})
	}
}

func TestAuditEscapesNames(t *testing.T) {
	guest, _ := newGuest(t, map[string]string{"root/\x1b[2J\n/.env": madeUp})
	wantError(t, Audit(t.Context(), guest), `/root/\x1b[2J\x0a/.env`)
}

func TestFinishPassesAndTidiesACleanBuilder(t *testing.T) {
	guest, root := newGuest(t, map[string]string{
		"usr/local/bin/stat":                      "#!/bin/sh\necho ef53\n",
		"etc/machine-id":                          "1234",
		"home/agent/.bash_history":                "ls",
		"home/agent/.claude.json":                 `{"hasCompletedOnboarding":true,"oauthAccount":null}`,
		"home/agent/.codex/auth.json":             "",
		"home/agent/.npmrc":                       "//npm.example/:_authToken=${TOKEN}",
		"home/agent/.ssh/known_hosts":             "git.example ssh-ed25519 AAAA",
		"home/agent/a/node_modules/b/test/id_rsa": privateKey,
		"etc/apt/keyrings/team.key":               "\x99\x02",
		"etc/sandbox-persistent.sh":               "export GH_TOKEN=gho_sbxproxymanaged" + madeUp,
		"etc/ssl/private/ssl-cert-snakeoil.key":   privateKey,
	})
	if err := Finish(t.Context(), guest); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"etc/machine-id": false, "home/agent/.bash_history": false, "trimmed": true} {
		if _, err := os.Stat(filepath.Join(root, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAuditThatCannotCheckFails(t *testing.T) {
	for want, tool := range map[string][2]string{
		"status 1":         {"find", "printf 'etc/hostname\\0'; exit 1"},
		"listed no files":  {"find", "true"},
		"longer than":      {"find", "exec cat /dev/zero"},
		"did not send /ro": {"tar", "true"},
	} {
		guest, _ := newGuest(t, map[string]string{"usr/local/bin/" + tool[0]: "#!/bin/sh\n" + tool[1], "root/.npmrc": "fund=false"})
		wantError(t, Audit(t.Context(), guest), want)
	}
}
