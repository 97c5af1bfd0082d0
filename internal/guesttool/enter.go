package guesttool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"agentbox/gitlayout"
)

func (t Tool) enterCommand() *cobra.Command {
	var to destination
	command := &cobra.Command{
		Use: "enter [--] CMD [ARG...]", Short: "Run a command in the clone", Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			// Whatever is broken, the user needs a shell to mend it.
			t.warn(t.enterClone(cmd.Context()))
			t.warn(setVariables())
			return t.runAt(cmd.Context(), to, argv)
		},
	}
	command.Flags().StringVar(&to.branch, "branch", "", "run it in the work tree of `BRANCH`")
	command.Flags().IntVar(&to.session, "session", 0, "run it in a session with this `NUMBER`, or join the one that has it")
	command.Flags().SetInterspersed(false)
	return command
}

func (t Tool) enterClone(ctx context.Context) error {
	settings, err := t.settings()
	if err != nil {
		return err
	}
	if err := errors.Join(setEnvironment(append(os.Environ(), settings.TrustEnv()...)), changeDir(settings.Workspace)); err != nil {
		return err
	}
	return gitlayout.Assert(ctx, settings.Workspace, settings.HostURL)
}

func changeDir(dir string) error {
	if err := os.Chdir(dir); err != nil {
		return fmt.Errorf("cannot enter the clone: %w", err)
	}
	return os.Setenv("PWD", dir)
}

// become replaces this process with a command, or fails as a shell would.
func (t Tool) become(argv []string) error {
	program, err := exec.LookPath(argv[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{fmt.Errorf("%s: command not found", argv[0]), exitNotFound}
	}
	if err == nil {
		err = t.Exec(program, argv, os.Environ())
	}
	if err != nil {
		return exitError{fmt.Errorf("run %s: %w", argv[0], err), exitNotRunnable}
	}
	return nil
}
