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
	output := &safetext.Writer{To: progress}
	status, err := guest.Exec(ctx, driver.Command{
		Args: []string{"sh", "-c", setupScript}, Stdin: strings.NewReader(s.text), Stdout: output,
	})
	output.Flush()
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
