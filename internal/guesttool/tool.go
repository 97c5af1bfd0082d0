// Package guesttool holds the commands that run inside a sandbox, as its user,
// on every backend.
package guesttool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
	"agentbox/internal/version"
)

// Tool is what the commands need from the machine around them.
type Tool struct {
	SettingsFile   string
	BriefingFile   string
	Stdout, Stderr io.Writer
	// Exec replaces this process, as syscall.Exec does.
	Exec func(program string, argv, env []string) error
}

const (
	exitFailure     = 1
	exitUsage       = 2
	exitNotRunnable = 126
	exitNotFound    = 127
)

// exitError is a failure with a status of its own.
type exitError struct {
	error
	status int
}

// Main runs the program that argv[0] names and returns its exit status.
func (t Tool) Main(ctx context.Context, argv []string) int {
	command := t.program(filepath.Base(argv[0]))
	command.SetArgs(append([]string{}, argv[1:]...))
	command.SetOut(t.Stdout)
	command.SetErr(t.Stderr)
	command.SilenceErrors, command.SilenceUsage = true, true
	command.CompletionOptions.DisableDefaultCmd = true
	understood := false
	command.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	called, err := command.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[programStatus](err); ok {
		return int(status)
	}
	fmt.Fprintf(t.Stderr, "%s: %s\n", command.Name(), safetext.Block(err.Error()))
	if failure, ok := errors.AsType[exitError](err); ok {
		return failure.status
	}
	if !understood {
		fmt.Fprintf(t.Stderr, "see: %s --help\n", called.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (t Tool) program(name string) *cobra.Command {
	switch name {
	case guestconf.ClaudeAgent:
		return t.wrapper(name, claude())
	case guestconf.CodexAgent:
		return t.wrapper(name, codex())
	case guestconf.HostFetch, guestconf.WorkspaceInit:
		return t.command(name, "Make host the only remote, and fetch its new commits", t.hostFetch)
	case guestconf.Orient:
		return t.command(name, "Print the briefing and the clone's state", t.orient)
	}
	root := &cobra.Command{Use: "agentbox-guest", Short: "The part of agentbox that runs inside a sandbox"}
	root.AddCommand(
		&cobra.Command{
			Use: "version", Short: "Print the release and the protocol", Args: cobra.NoArgs,
			Run: func(*cobra.Command, []string) {
				fmt.Fprintf(t.Stdout, "agentbox-guest %s protocol %d\n", version.Release, version.Protocol)
			},
		},
		t.command("prepare", "Set up the clone's remote, the Git identity and both agents", t.prepare),
		t.command("prepare-home", "Set up the Git identity and both agents", t.prepareHome),
		t.command("report", "List the branches and the unsaved work, as JSON", t.report),
		t.command("rescue", "Commit the unsaved work under refs of its own", t.rescue),
		t.enterCommand(),
		t.sessionsCommand(),
		t.serveCommand(),
		t.jobCommand(),
		t.syncCommand(),
		t.fillCommand(),
		t.copyCommand(),
		t.variablesCommand(),
		t.setupCommand(),
		t.sshCommand(),
		t.hostMCPCommand(),
	)
	return root
}

// command makes a command that takes no argument and needs the settings.
func (t Tool) command(use, short string, run func(context.Context, guestconf.Settings) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := t.settings()
			if err != nil {
				return err
			}
			return run(cmd.Context(), settings)
		},
	}
}

func (t Tool) settings() (guestconf.Settings, error) {
	settings, err := statefile.Read[guestconf.Settings](t.SettingsFile, guestconf.SettingsVersion)
	if err == nil && (!filepath.IsAbs(settings.Workspace) || settings.HostURL == "") {
		err = fmt.Errorf("%s does not name the clone and the host", t.SettingsFile)
	}
	if err != nil {
		return guestconf.Settings{}, needsUpdate(fmt.Errorf("read the sandbox's settings: %w", err))
	}
	return settings, nil
}

func needsUpdate(err error) error {
	return fmt.Errorf("%w\nreplace the sandbox's agentbox files from the host with: agentbox update", err)
}

func (t Tool) warn(err error) {
	if err != nil {
		fmt.Fprintf(t.Stderr, "agentbox: warning: %s\n", safetext.Block(err.Error()))
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
