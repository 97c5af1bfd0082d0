package guesttool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
)

func (t Tool) setupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "setup HOST_BLOB", Short: "Run " + guestconf.SetupFile + " of the work tree in the current folder", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Stat(guestconf.SetupFile); err != nil {
				return fmt.Errorf("the sandbox's branch has no %s\nbring in the host's commits with: agentbox sync --rebase", guestconf.SetupFile)
			}
			if id, err := (git.Repo{Dir: "."}).Output(cmd.Context(), "hash-object", guestconf.SetupFile); err == nil && id != args[0] {
				t.warn(fmt.Errorf("the sandbox's %s differs from the one in your HEAD; bring that in with: agentbox sync --rebase", guestconf.SetupFile))
			}
			return runSetup(cmd.Context(), ".", t.Stdout)
		},
	}
}

// runSetup runs the work tree's setup script, if it has one. It need not be executable.
func runSetup(ctx context.Context, top string, output io.Writer) error {
	script, err := os.ReadFile(filepath.Join(top, guestconf.SetupFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	first, _, _ := bytes.Cut(script, []byte("\n"))
	if bytes.ContainsAny(first, "\r\x00\uFEFF") {
		return fmt.Errorf("%s has Windows line endings or a byte-order mark, which a shell cannot run\nsave it as plain UTF-8 with LF, and commit it", guestconf.SetupFile)
	}
	argv := []string{"bash", "-e"}
	if interpreter, named := strings.CutPrefix(string(first), "#!"); named && strings.TrimSpace(interpreter) != "" {
		argv = strings.Fields(interpreter)
	}
	fmt.Fprintf(output, "Running %s...\n", guestconf.SetupFile)
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], guestconf.SetupFile)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = top, output, output, time.Second
	cmd.Env = append(cmd.Environ(), "DEBIAN_FRONTEND=noninteractive", guestconf.SetupVariable+"="+guestconf.SetupRunning)
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s failed: %w", guestconf.SetupFile, err)
	}
	return nil
}
