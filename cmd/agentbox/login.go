package main

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentbox/internal/logins"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

// onLogin makes a command of the form `NAME claude|codex [path]`.
func (a *app) onLogin(name, short string, run func(context.Context, *sandbox.Manager, logins.Login) error) *cobra.Command {
	// No message repeats an argument, which may be a key given in the wrong place.
	count := func(_ *cobra.Command, args []string) error {
		if len(args) < 1 || len(args) > 2 {
			return usagef("name the agent, claude or codex, and at most a project")
		}
		return nil
	}
	command := a.onManager(name+" claude|codex [path]", short, count, func(ctx context.Context, manager *sandbox.Manager, args []string) error {
		agent, err := logins.ParseAgent(args[0])
		if err != nil {
			return usagef("name the agent first: claude or codex")
		}
		login := logins.Login{Agent: agent, Project: logins.AllProjects}
		if len(args) == 2 {
			if !isFolder(args[1]) {
				return usagef("the second argument is not a folder; a key is read from standard input, never from the command line")
			}
			found, err := project.Find(ctx, args[1])
			if err != nil {
				return err
			}
			login.Project = found.Dir
		}
		return run(ctx, manager, login)
	})
	command.ValidArgs = []string{string(logins.Claude), string(logins.Codex)}
	return command
}

func scopeOf(login logins.Login) string {
	if login.Project == logins.AllProjects {
		return "all sandboxes"
	}
	return safetext.Line(login.Project)
}

func (a *app) loginCommand() *cobra.Command {
	command := a.onLogin("login", "Store a credential that stays on the host", func(ctx context.Context, manager *sandbox.Manager, login logins.Login) (err error) {
		if login.Credential, err = a.readCredential(ctx, login.Agent); err != nil {
			return err
		}
		if err := manager.Logins().Save(ctx, login); err != nil {
			return err
		}
		if err := a.printf("Stored the %s login for %s. Guests see only a placeholder.", login.Agent, scopeOf(login)); err != nil {
			return err
		}
		return manager.ApplyLogins(ctx, login.Project)
	})
	command.Long = `Store an API key, or a token from "claude setup-token", for every sandbox or for
the project at [path]. It is read from standard input, or asked for. The host adds
it to the agent's model requests; the guest never holds it.`
	command.Example = "  agentbox login claude\n  agentbox login codex . < key.txt"
	return command
}

func (a *app) readCredential(ctx context.Context, agent logins.Agent) (logins.Credential, error) {
	typed, err := a.hiddenInput(ctx, "Paste the key or token for "+string(agent))
	if err != nil {
		return logins.Credential{}, err
	}
	return unlessInterrupted(ctx, func() (logins.Credential, error) { return logins.Read(agent, typed) })
}

// hiddenInput is standard input or, on a terminal, one line typed without an echo.
func (a *app) hiddenInput(ctx context.Context, prompt string) (io.Reader, error) {
	if !isTerminal(a.in) {
		return a.in, nil
	}
	fd := int(a.in.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(fd, before) }()
	_, _ = fmt.Fprintf(a.err, "%s (it is not shown): ", prompt)
	typed, err := unlessInterrupted(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	a.notef("")
	return bytes.NewReader(typed), err
}

func (a *app) logoutCommand() *cobra.Command {
	command := a.onLogin("logout", "Delete a stored credential", func(ctx context.Context, manager *sandbox.Manager, login logins.Login) error {
		removed, err := manager.Logins().Remove(ctx, login.Agent, login.Project)
		if err != nil {
			return err
		}
		outcome := "Deleted the %s login for %s."
		if !removed {
			outcome = "No %s login is stored for %s."
		}
		if err := a.printf(outcome, login.Agent, scopeOf(login)); err != nil {
			return err
		}
		others, err := manager.Logins().List()
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Agent == login.Agent && (login.Project == logins.AllProjects || other.Project == logins.AllProjects) {
				a.notef("The %s login for %s remains.", other.Agent, scopeOf(other))
			}
		}
		return manager.ApplyLogins(ctx, login.Project)
	})
	command.Example = "  agentbox logout claude"
	return command
}
