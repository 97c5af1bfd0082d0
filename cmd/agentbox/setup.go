package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/allowlist"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func (a *app) setupCommand() *cobra.Command {
	var branch string
	var yes, allowSecrets bool
	command := a.onSandbox("setup", "Approve the project's hosts, and run its setup script in the sandbox", func(ctx context.Context, s sandbox.Sandbox) error {
		if err := s.Regate(ctx, allowSecrets); err != nil {
			return err
		}
		ran, err := a.setUp(ctx, s, branch, yes)
		if err == nil && !ran {
			return a.printf("Your HEAD has no %s, so nothing was run.", guestconf.SetupFile)
		}
		return err
	})
	command.Long = `Allow the hosts in the committed agentbox/hosts, once you have approved that exact
list. Then run agentbox/setup.sh in the sandbox. It never runs on the host.`
	command.Example = "  agentbox setup\n  agentbox setup --branch fix-login"
	command.Flags().BoolVarP(&yes, "yes", "y", false, "approve the list of hosts without asking")
	branchFlag(command, &branch)
	allowSecretsFlag(command, &allowSecrets)
	return command
}

func (a *app) setUp(ctx context.Context, s sandbox.Sandbox, branch string, yes bool) (ranScript bool, err error) {
	setup, err := s.ReadSetup(ctx)
	if err == nil && !setup.Approved {
		err = a.approveHosts(ctx, s, setup.Hosts, yes)
	}
	if err != nil || setup.Script == "" {
		return false, err
	}
	output := &safetext.Writer{To: a.err}
	defer output.Flush()
	return true, s.RunSetup(ctx, setup, branch, output)
}

func (a *app) approveHosts(ctx context.Context, s sandbox.Sandbox, hosts []allowlist.Rule, yes bool) (err error) {
	if len(hosts) > 0 {
		a.notef("%s asks for these hosts. The agent could send data to each:\n  %s", guestconf.HostsFile, strings.Join(wordsOf(hosts, allowlist.Rule.String), "\n  "))
		if !yes && a.canAsk() {
			yes, err = a.ask(ctx, "Allow them for "+s.Name+"?")
		}
		if err != nil {
			return err
		}
		if !yes {
			return errors.New("the list is not approved, so nothing was allowed or run\nApprove it at a terminal with agentbox setup, or with: agentbox setup --yes")
		}
	}
	return s.Approve(ctx, hosts)
}
