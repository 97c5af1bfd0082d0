// Command fakesbx stands in for Docker's sbx in tests, as any version from 0.39
// to 0.54. Its guests are bubblewrap containers with real paths, real Git and a
// read-only source. They share the host's network, so it isolates nothing.
//
// It keeps its state beside the link that it is called by. Tests steer it with
// `sbx fake ...`; see control.go.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// exitStatus ends the program with no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	self, err := exec.LookPath(os.Args[0])
	if err == nil {
		self, err = filepath.Abs(self)
	}
	f := &fake{self: self, dir: self + ".state"}
	if err == nil {
		err = f.run(os.Args[1:])
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err == nil {
		return
	}
	prefix := "ERROR:"
	if f.from(45) {
		prefix = "error:"
	}
	fmt.Fprintln(os.Stderr, prefix, err)
	if f.from(50) && slices.Index(os.Args, "exec") == 1 {
		os.Exit(125)
	}
	os.Exit(1)
}

func (f *fake) run(args []string) error {
	if len(args) == 0 {
		return errors.New("name a command")
	}
	if len(args) > 1 && args[0] == "fake" && args[1] == "serve" {
		return f.serve(args[2:])
	}
	if err := f.open(); err != nil {
		return err
	}
	err := f.dispatch(args)
	if err := errors.Join(err, f.close()); err != nil || f.session == nil {
		return err
	}
	return f.session()
}

func (f *fake) dispatch(args []string) error {
	if args[0] == "fake" {
		return f.control(args[1:])
	}
	line := strings.Join(args, " ")
	if os.Getenv("SSH_AUTH_SOCK") != "" {
		f.Calls = append(f.Calls, line+" [with SSH_AUTH_SOCK]")
	} else {
		f.Calls = append(f.Calls, line)
	}
	if f.faulty("hang", line) {
		f.session = f.hang
		return nil
	}
	if f.faulty("ignore", line) {
		return nil
	}
	if f.faulty("fail", line) {
		return errors.New("request failed: 500 Internal Server Error")
	}
	switch {
	case args[0] == "version":
		return f.version(args[1:])
	case args[0] == "diagnose":
		return f.diagnose(args[1:])
	case f.on("signed-out"):
		return errors.New("Not authenticated to Docker\nSign in with: sbx login") //nolint:staticcheck // sbx's wording
	case f.on("offline"):
		return errors.New("your Docker session could not be refreshed due to a network issue")
	}
	if !f.DaemonUp {
		fmt.Fprintln(os.Stderr, "Starting sandboxd daemon...")
		f.DaemonUp, f.DaemonAgent = true, os.Getenv("SSH_AUTH_SOCK")
	}
	return choose(args, map[string]handler{
		"create": f.create, "run": f.runDetached, "exec": f.exec, "cp": f.copy, "upload-pack": f.uploadPack,
		"ls": f.list, "inspect": f.inspect, "stop": f.stopCommand, "rm": f.remove, "ports": f.ports,
		"policy": f.policy, "template": f.template, "secret": f.secret, "settings": f.settings, "daemon": f.daemon,
	})
}

type handler func(args []string) error

func choose(args []string, handlers map[string]handler) error {
	if len(args) == 0 || handlers[args[0]] == nil {
		return fmt.Errorf("unknown command %q for \"sbx\"", strings.Join(args, " "))
	}
	return handlers[args[0]](args[1:])
}

// hang lasts as long as the test's files do.
func (f *fake) hang() error {
	for exists(f.dir) {
		time.Sleep(100 * time.Millisecond)
	}
	return exitStatus(1)
}

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("sbx", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// parse returns between least and most positional arguments, padded to most.
func parse(flags *pflag.FlagSet, args []string, least, most int) ([]string, error) {
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() < least || flags.NArg() > most {
		return nil, fmt.Errorf("accepts between %d and %d arg(s), received %d", least, most, flags.NArg())
	}
	return append(flags.Args(), make([]string, most-flags.NArg())...), nil
}

// parseJSON is parse for a listing, of which the fake has only the JSON form.
func parseJSON(flags *pflag.FlagSet, args []string, least, most int) ([]string, error) {
	asJSON := flags.Bool("json", false, "")
	rest, err := parse(flags, args, least, most)
	if err == nil && !*asJSON {
		err = errors.New("the fake prints only --json")
	}
	return rest, err
}

// forceFlag is for the removals that began to ask in 0.45.
func (f *fake) forceFlag(flags *pflag.FlagSet) *bool {
	if !f.from(45) {
		return new(true)
	}
	return flags.BoolP("force", "f", false, "")
}

func confirm(force bool, question string) (bool, error) {
	if force {
		return true, nil
	}
	if !term.IsTerminal(0) {
		return false, errors.New("stdin is not a terminal; use --force to skip confirmation")
	}
	fmt.Print(question, " (y/N) ")
	var answer string
	_, _ = fmt.Scanln(&answer) // No answer is a No.
	return answer == "y", nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// output runs a program on the host.
func output(program string, args ...string) (string, error) {
	text, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, text)
	}
	return strings.TrimSuffix(string(text), "\n"), nil
}

func do(program string, args ...string) error {
	_, err := output(program, args...)
	return err
}
