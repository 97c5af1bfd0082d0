package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// state is all that the daemon would know.
type state struct {
	Minor, Patch int
	Faults       map[string]string
	Settings     map[string]string
	Calls        []string

	DaemonUp bool
	// DaemonAgent is the SSH_AUTH_SOCK of the command that started the daemon.
	DaemonAgent string

	Preset    string
	Rules     []rule
	Log       []logRow
	Secrets   []secret
	Templates []image
	Sandboxes map[string]*sandbox
}

type fake struct {
	state
	self, dir string
	lock      *os.File
	// session is the part of a command that runs once the state is released.
	session func() error
}

func (f *fake) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

func (f *fake) from(minor int) bool { return f.Minor >= minor }

func (f *fake) on(fault string) bool { return f.Faults[fault] != "" }

// faulty reports whether the fault is set to the start of this command line.
func (f *fake) faulty(fault, line string) bool {
	return f.on(fault) && strings.HasPrefix(line, f.Faults[fault])
}

func lockFile(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f *fake) open() (err error) {
	if err := os.Mkdir(f.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if f.lock, err = lockFile(f.path("lock"), unix.LOCK_EX); err != nil {
		return err
	}
	f.state = state{Minor: 54, Patch: 1, Faults: map[string]string{}, Settings: map[string]string{}, Sandboxes: map[string]*sandbox{}}
	text, err := os.ReadFile(f.path("state.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, json.Unmarshal(text, &f.state))
}

func (f *fake) close() error {
	text, err := json.Marshal(f.state)
	return errors.Join(err, os.WriteFile(f.path("state.new"), text, 0o600), os.Rename(f.path("state.new"), f.path("state.json")), f.lock.Close())
}

// object is a JSON object whose members differ between versions.
type object = map[string]any

func printJSON[T any](f *fake, value T) error {
	if err := json.NewEncoder(os.Stdout).Encode(value); err != nil || !f.on("banner") {
		return err
	}
	stream := os.Stdout
	if f.from(53) {
		stream = os.Stderr
	}
	_, err := fmt.Fprintln(stream, "A new version of sbx is available.")
	return err
}

// printList wraps the rows in an object before 0.48.
func printList[T any](f *fake, key string, rows []T) error {
	rows = append([]T{}, rows...)
	if f.from(48) {
		return printJSON(f, rows)
	}
	return printJSON(f, object{key: rows})
}
