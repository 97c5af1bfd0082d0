package guesttool

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentbox/internal/terminals"
)

// sessions ignores XDG_STATE_HOME, which a shell may set and the host's commands would not see.
func sessions() terminals.Keeper {
	return terminals.Keeper{Dir: filepath.Join(os.Getenv("HOME"), ".local", "state", "agentbox-guest", "terminals")}
}

func (t Tool) sessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "sessions", Short: "List the sessions and the running agents, as JSON", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			activity, err := sessions().Activity(cmd.Context())
			if err != nil {
				return err
			}
			return json.NewEncoder(t.Stdout).Encode(activity)
		},
	}
}

// destination is where enter runs its command. The zero value is the clone, for as long as the client stays.
type destination struct {
	branch  string
	session int
}

// runAt joins a session that exists, whatever its command was.
func (t Tool) runAt(ctx context.Context, to destination, argv []string) error {
	if to.session != 0 && sessions().Alive(ctx, to.session) {
		return passOn(sessions().Attach(to.session))
	}
	if to.branch != "" {
		if err := t.enterBranch(ctx, to.branch); err != nil {
			return err
		}
	}
	if to.session != 0 {
		status, err := sessions().Start(to.session, to.branch, argv)
		if !errors.Is(err, terminals.ErrNotStarted) {
			return passOn(status, err)
		}
		t.warn(err)
	}
	return t.become(argv)
}

// programStatus ends the tool with another program's status, and no message.
type programStatus int

func (programStatus) Error() string { return "the program failed" }

func passOn(status int, err error) error {
	if err == nil && status != 0 {
		return programStatus(status)
	}
	return err
}
