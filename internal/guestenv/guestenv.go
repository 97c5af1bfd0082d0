// Package guestenv holds the variables that a user has given to one sandbox.
// The host keeps them, and the guest a copy in the same format.
package guestenv

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/internal/statefile"
)

const (
	version = 1
	// Past these, the kernel would refuse to start any program.
	maxValue = 64 << 10
	maxTotal = 512 << 10
)

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,199}$`)

// Variables maps names to values. No error of this package repeats a value.
type Variables map[string]string

// File is how Variables are stored.
type File struct {
	Version   int       `json:"version"`
	Variables Variables `json:"variables"`
}

// File returns the stored form.
func (v Variables) File() File { return File{version, v} }

// Names returns the names in order.
func (v Variables) Names() []string { return slices.Sorted(maps.Keys(v)) }

// Load takes a missing file for one without variables.
func Load(path string) (Variables, error) {
	file, err := statefile.Read[File](path, version)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	variables := Variables{}
	maps.Copy(variables, file.Variables)
	return variables, nil
}

// CheckName refuses a name that a shell could not use, or that every session depends on.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("a variable's name has only letters, digits and _, and does not start with a digit; write NAME=VALUE, without spaces")
	}
	if slices.Contains([]string{"HOME", "PATH", "PWD"}, name) {
		return fmt.Errorf("the sandbox's own commands depend on %s; change it in a .profile among your home files", name)
	}
	return nil
}

// Check refuses variables that a program could not be given.
func (v Variables) Check() error {
	total := 0
	for name, value := range v {
		if err := CheckName(name); err != nil {
			return err
		}
		if len(value) > maxValue {
			return fmt.Errorf("the value of %s is larger than %d KiB; give it as a file, with agentbox cp", name, maxValue>>10)
		}
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return fmt.Errorf("the value of %s is not UTF-8 text; give it as a file, with agentbox cp", name)
		}
		total += len(name) + len(value)
	}
	if total > maxTotal {
		return fmt.Errorf("a sandbox's variables hold at most %d KiB; drop some with agentbox env rm", maxTotal>>10)
	}
	return nil
}

// ReadValue reads a value that was pasted or saved to a file, without the space around it.
func ReadValue(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxValue+1))
	if err != nil || len(text) > maxValue {
		return string(text), err // Check refuses it.
	}
	value := strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if value == "" {
		return "", errors.New("no value was given; for an empty one, write NAME=")
	}
	return value, nil
}

// PathIn is where a guest keeps its variables, given its user's home folder.
func PathIn(home string) string {
	return filepath.Join(home, ".local", "state", "agentbox", "env.json")
}

// Environ returns the variables as NAME=VALUE.
func (v Variables) Environ() (entries []string) {
	for _, name := range v.Names() {
		entries = append(entries, name+"="+v[name])
	}
	return entries
}
