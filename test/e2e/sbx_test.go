//go:build e2e && sbx

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

const (
	backend   = "sbx"
	hostAlias = "host.docker.internal"
)

// logConsole has nothing to show, since sbx keeps its guests' consoles to itself.
func logConsole(*testing.T) {}

// prepareBackend has sbx keep the user's own XDG folders, where its login is.
func prepareBackend(outside []string) error {
	program, err := exec.LookPath("sbx")
	if err != nil {
		return err
	}
	command := []string{"env", "-u", "XDG_CONFIG_HOME", "-u", "XDG_DATA_HOME", "-u", "XDG_STATE_HOME", "-u", "XDG_CACHE_HOME"}
	for _, variable := range outside {
		if strings.HasPrefix(variable, "XDG_") {
			command = append(command, variable)
		}
	}
	return os.WriteFile(workspace("bin", "sbx"), []byte("#!/bin/sh\nexec "+shellquote.Join(append(command, program)...)+" \"$@\"\n"), 0o755)
}
