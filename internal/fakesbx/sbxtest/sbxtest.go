// Package sbxtest builds and installs the fake sbx for tests.
package sbxtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Template is stored in every new installation.
const Template = "docker.io/library/agent-shell:v1"

// Versions returns one release from each generation of sbx's command line.
func Versions() []string { return []string{"0.39.0", "0.47.0", "0.54.1"} }

// Build compiles the fake, and any other programs that buildArgs name, into a
// new folder. The caller removes it.
func Build(buildArgs ...string) (dir string, err error) {
	if dir, err = os.MkdirTemp("", "agentbox-programs-"); err != nil {
		return "", err
	}
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, buildArgs...)
	build := exec.Command("go", append(args, "agentbox/internal/fakesbx")...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return dir, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return dir, nil
}

// Fake is an installation with a state of its own.
type Fake struct {
	// Program is the sbx command.
	Program string
	t       testing.TB
}

// Install makes a signed-in, Locked Down sbx from what Build left in built.
// Whatever it starts ends with the test.
func Install(t testing.TB, built, version string) Fake {
	t.Helper()
	fake := Fake{Program: filepath.Join(t.TempDir(), "sbx"), t: t}
	if err := os.Symlink(filepath.Join(built, "fakesbx"), fake.Program); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { fake.Run("fake", "shutdown") })
	fake.Set("version="+version, "preset=deny-all")
	fake.Run("fake", "template", Template)
	return fake
}

// Run runs a command that must succeed, with no SSH agent, and returns its output.
func (f Fake) Run(args ...string) string {
	f.t.Helper()
	cmd := exec.Command(f.Program, args...)
	cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK=")
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("sbx %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// Set switches faults, each given as KEY=VALUE.
func (f Fake) Set(faults ...string) {
	f.t.Helper()
	f.Run(append([]string{"fake", "set"}, faults...)...)
}
