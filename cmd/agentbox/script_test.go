package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh/agent"

	"agentbox/internal/fakesbx/sbxtest"
	"agentbox/internal/testport"
)

// TestScripts is the offline suite: the real programs and real Git, on the fake
// sbx. testdata/README.md says what a script starts with.
func TestScripts(t *testing.T) {
	programs := buildPrograms(t)
	versions := sbxtest.Versions()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { runScripts(t, "sbx", programs, version) })
	}
	t.Run("cli", func(t *testing.T) { runScripts(t, "cli", programs, versions[len(versions)-1]) })
}

func runScripts(t *testing.T, folder, programs, version string) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("..", "..", "testdata", folder),
		Setup: func(env *testscript.Env) error {
			fake := sbxtest.Install(t, programs, version)
			env.Defer(func() { _ = exec.Command(fake.Program, "fake", "shutdown").Run() })
			env.Setenv("PATH", strings.Join([]string{filepath.Dir(fake.Program), programs, os.Getenv("PATH")}, ":"))
			return setUpProject(env)
		},
		Condition: func(condition string) (bool, error) {
			least, known := strings.CutPrefix(condition, "sbx:")
			if !known {
				return false, fmt.Errorf("unknown condition %q", condition)
			}
			return version >= least, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"agentbox": program("agentbox"), "sbx": program("sbx"), "git": program("git"),
			"guest":        program("agentbox", "exec", "--", "sh", "-ec"),
			"commit":       program("sh", "-ec", commitScript, "sh"),
			"guest-commit": program("agentbox", "exec", "--", "sh", "-ec", commitScript, "sh"),
			"manual":       program("sh", "-ec", manualScript, "sh"), "manual-file": program("sh", "-ec", manualFileScript, "sh"),
			"working-agent": program("sh", "-ec", `install -D "$SOURCE/testdata/agents/claude.sh" ~/.config/agentbox/home/.local/bin/claude`),
			"exits":         exits, "terminal": onTerminal, "ssh-agent": serveSSHAgent, "free-port": freePort,
		},
	})
}

const commitScript = `mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" >"$1"; git add --force -- "$1"; git commit -qm "Write $1"`

// manualScript runs the first shell block under a page's heading.
const manualScript = `block=$(sed -n "/^#* $2\$/,\$p" "$SOURCE/docs/$1" | sed -n '/^...sh$/,/^...$/{/^...sh$/d;/^...$/q;p}'); test -n "$block"; eval "$block"`

// manualFileScript saves the block of a page that opens with the file's name in a comment.
const manualFileScript = `mkdir -p "$(dirname "$2")"; sed -n "\|^# $2|,/^...\$/p" "$SOURCE/docs/$1" | sed '$d' >"$2"; test -s "$2"`

func setUpProject(env *testscript.Env) error {
	source, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		return err
	}
	env.Setenv("SOURCE", source)
	env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	setUp := exec.Command("sh", "-ec", `mkdir -p home my-project
		git config --global user.name 'Test User'
		git config --global user.email user@mail.example
		git config --global init.defaultBranch trunk
		cd my-project
		git init -q
		git remote add origin https://forge.example/team/my-project.git
		`+commitScript, "sh", "README.md", "first")
	setUp.Dir, setUp.Env = env.WorkDir, env.Vars
	if output, err := setUp.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	env.Cd = filepath.Join(env.WorkDir, "my-project")
	return nil
}

// buildPrograms compiles agentbox as it ships but for one thing: the agents'
// pinned hashes are those of a stand-in, which a stand-in for npm hands out.
func buildPrograms(t *testing.T) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	standIn := &fstest.MapFile{Mode: 0o755, Data: []byte(`#!/bin/sh
echo "${0##*/} $*"
echo "remotes: $(git remote | xargs)"
echo "keys: [$ANTHROPIC_API_KEY] [$CLAUDE_CODE_OAUTH_TOKEN] [$OPENAI_API_KEY] [$CODEX_API_KEY]"
`)}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	must(errors.Join(packed.AddFS(fstest.MapFS{
		"package/claude": standIn, "package/vendor/x86_64-unknown-linux-musl/bin/codex": standIn,
	}), packed.Close(), zipped.Close()))
	hash := sha512.Sum512(archive.Bytes())

	pins, err := filepath.Abs("../../internal/agentpkg/agentpkg.go")
	must(err)
	source, err := os.ReadFile(pins)
	must(err)
	source = regexp.MustCompile(`sha512-[^"]+`).ReplaceAllLiteral(source, []byte("sha512-"+base64.StdEncoding.EncodeToString(hash[:])))
	repinned, overlayFile := filepath.Join(t.TempDir(), "agentpkg.go"), filepath.Join(t.TempDir(), "overlay.json")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {pins: repinned}})
	must(errors.Join(err, os.WriteFile(repinned, source, 0o600), os.WriteFile(overlayFile, overlay, 0o600)))

	programs, err := sbxtest.Build("-overlay="+overlayFile, "agentbox/cmd/agentbox", "agentbox/cmd/agentbox-guest")
	t.Cleanup(func() { must(os.RemoveAll(programs)) })
	must(err)
	must(os.WriteFile(filepath.Join(programs, "npm.tgz"), archive.Bytes(), 0o600))
	must(os.WriteFile(filepath.Join(programs, "npm"), []byte("#!/bin/sh\ncp \"$0.tgz\" .\n"), 0o700))
	return programs
}

func program(prefix ...string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		expect(ts, negated, ts.Exec(prefix[0], append(prefix[1:len(prefix):len(prefix)], args...)...))
	}
}

func expect(ts *testscript.TestScript, negated bool, err error) {
	if _, exited := errors.AsType[*exec.ExitError](err); negated && err == nil {
		ts.Fatalf("unexpected success")
	} else if !negated || !exited {
		ts.Check(err)
	}
}

// exits STATUS PROGRAM [ARG...]
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(failure.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// terminal TYPED PROGRAM [ARG...] types ahead, with \n for Enter. What the
// terminal then shows is the standard output.
func onTerminal(ts *testscript.TestScript, negated bool, args []string) {
	cmd := exec.Command("/usr/bin/env", args[1:]...)
	cmd.Dir = ts.MkAbs(".")
	cmd.Env = []string{"TERM=dumb"}
	for _, name := range []string{"PATH", "HOME", "GIT_CONFIG_NOSYSTEM"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	user, err := pty.Start(cmd)
	ts.Check(err)
	defer user.Close()
	_, err = user.WriteString(strings.ReplaceAll(args[0], `\n`, "\n"))
	ts.Check(err)
	shown, _ := io.ReadAll(user) // It ends with an error once the terminal is closed.
	_, _ = ts.Stdout().Write(bytes.ReplaceAll(shown, []byte("\r"), nil))
	expect(ts, negated, cmd.Wait())
}

// ssh-agent serves a made-up key at $SSH_AUTH_SOCK.
func serveSSHAgent(ts *testscript.TestScript, _ bool, _ []string) {
	keys := agent.NewKeyring()
	ts.Check(keys.Add(agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}))
	// A socket's path is too short for the script's own folder.
	folder, err := os.MkdirTemp("", "agent")
	ts.Check(err)
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	ts.Check(err)
	ts.Defer(func() { _ = errors.Join(listener.Close(), os.Remove(folder)) })
	ts.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = errors.Join(agent.ServeAgent(keys, conn), conn.Close()) }()
		}
	}()
}

// free-port VARIABLE
func freePort(ts *testscript.TestScript, _ bool, args []string) {
	port, err := testport.Reserve(ts.Defer)
	ts.Check(err)
	ts.Setenv(args[0], strconv.Itoa(int(port)))
}
