// Package builder does what happens inside the throwaway sandbox from which a
// template is saved, on any backend: the user's setup script, the audit for
// credentials, and the clean-up.
package builder

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
)

const maxScript = 1 << 20

var (
	//go:embed setup.sh
	setupScript string
	//go:embed tidy.sh
	tidyScript string
)

// Script is a user's setup script.
type Script struct{ path, text string }

// ReadScript reads a setup script, however an editor saved it. Call it before
// making a builder, so that a wrong path costs nothing.
func ReadScript(path string) (Script, error) {
	file, err := os.Open(path)
	if err != nil {
		return Script{}, fmt.Errorf("read the setup script: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxScript+1))
	switch {
	case err != nil:
		return Script{}, fmt.Errorf("read the setup script: %w", err)
	case len(data) > maxScript:
		return Script{}, fmt.Errorf("the setup script %s is larger than 1 MiB", path)
	case bytes.IndexByte(data, 0) >= 0:
		return Script{}, fmt.Errorf("the setup script %s is not text", path)
	case len(bytes.TrimSpace(data)) == 0:
		return Script{}, fmt.Errorf("the setup script %s is empty", path)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if !strings.HasPrefix(text, "#!") {
		text = "#!/bin/bash -e\n" + text
	}
	return Script{path, text}, nil
}

// Run runs the script as the guest's user, with no input. Its output goes to
// progress, escaped.
func (s Script) Run(ctx context.Context, guest driver.Guest, progress io.Writer) error {
	output := &escaper{to: progress}
	status, err := guest.Exec(ctx, driver.Command{
		Args: []string{"sh", "-c", setupScript}, Stdin: strings.NewReader(s.text), Stdout: output,
	})
	output.flush()
	if err != nil {
		return fmt.Errorf("run the setup script: %w", err)
	}
	if status != 0 {
		return fmt.Errorf("the setup script %s ended with status %d, and no template was saved\n"+
			"if a download was refused, add its host to AGENTBOX_BUILDER_NETWORK", s.path, status)
	}
	return nil
}

// Finish is the last thing to run in a builder before it is stopped and saved.
// It fails if the builder holds a credential, or cannot be searched for one.
func Finish(ctx context.Context, guest driver.Guest) error {
	if err := guest.Run(ctx, driver.Command{Args: []string{"sh", "-c", tidyScript}, Root: true}); err != nil {
		return fmt.Errorf("tidy the builder: %w", err)
	}
	return Audit(ctx, guest)
}

// escaper passes on whole characters, so that one split between writes is not escaped.
type escaper struct {
	to      io.Writer
	pending []byte
}

func (e *escaper) Write(p []byte) (int, error) {
	text := append(e.pending, p...) //nolint:gocritic // pending is replaced below
	end := len(text)
	for i := max(0, end-utf8.UTFMax+1); i < end; i++ {
		if !utf8.FullRune(text[i:]) {
			end = i
		}
	}
	e.pending = bytes.Clone(text[end:])
	_, err := io.WriteString(e.to, safetext.Block(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text[:end]))))
	return len(p), err
}

func (e *escaper) flush() { _, _ = io.WriteString(e.to, safetext.Block(string(e.pending))) }
