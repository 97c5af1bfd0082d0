package main

import (
	"context"
	"errors"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func (a *app) startCommand() *cobra.Command {
	var allowSecrets bool
	command := a.onSandbox("start", "Start the VM without attaching", func(ctx context.Context, s sandbox.Sandbox) error {
		if err := s.Regate(ctx, allowSecrets); err != nil {
			return err
		}
		if err := s.Start(ctx); err != nil {
			return err
		}
		return a.printf("%s is running.", s.Name)
	})
	allowSecretsFlag(command, &allowSecrets)
	command.Example = "  agentbox start ~/code/shop"
	return command
}

func (a *app) stopCommand() *cobra.Command {
	var yes bool
	command := a.onFound((*sandbox.Manager).FindEvenIfDeleted, "stop", "Fetch, then shut the VM down and keep its disk", func(ctx context.Context, s sandbox.Sandbox) error {
		if err := a.warnOfAgents(ctx, s, yes); err != nil {
			return err
		}
		wasUp, err := s.Stop(ctx)
		if err != nil {
			return err
		}
		if !wasUp {
			return a.printf("%s is already stopped.", s.Name)
		}
		return a.printf("Stopped %s.", s.Name)
	})
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even if an agent is running")
	command.Example = "  agentbox stop"
	return command
}

func (a *app) removeCommand() *cobra.Command {
	var force, discard, yes bool
	command := a.onFound((*sandbox.Manager).FindEvenIfDeleted, "remove", "Delete the VM, unless it holds work that the host lacks", func(ctx context.Context, s sandbox.Sandbox) error {
		options := sandbox.RemoveOptions{Force: force, Discard: discard, Confirm: func(question string) error { return a.confirm(ctx, yes, question) }}
		if !yes && a.canAsk() {
			options.Terminal = a.in
		}
		kept, err := s.Remove(ctx, options)
		if err := errors.Join(err, a.printRescue(kept)); err != nil {
			return err
		}
		return a.printf("Removed %s.", s.Name)
	})
	command.Flags().BoolVar(&force, "force", false, "remove it despite such work, which is first saved under refs/agentbox/rescue/")
	command.Flags().BoolVar(&discard, "discard", false, "like --force, and let go of what cannot be saved")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Example = "  agentbox remove\n  agentbox remove --force --yes ~/code/shop"
	return command
}

// confirm returns nil only if the user agrees, now or by --yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !a.canAsk() {
		return errors.New("nothing was deleted: there is no terminal to confirm at\nConfirm with --yes")
	}
	agreed, err := a.ask(ctx, question)
	if err == nil && !agreed {
		return errors.New("nothing was deleted")
	}
	return err
}

func (a *app) printRescue(kept sandbox.Rescue) error {
	if kept.Failure != nil {
		a.notef("warning: work that was only in the VM could not all be saved: %s", safetext.Block(kept.Failure.Error()))
	}
	if len(kept.Refs) == 0 {
		return nil
	}
	rows := [][]string{{"Saved in this repository:"}}
	for _, ref := range kept.Refs {
		rows = append(rows, []string{"  " + ref})
	}
	return a.table(append(rows,
		[]string{"No one has reviewed these. Read one with git log -p, and take it back with:"},
		[]string{"  " + shellquote.Join("git", "branch", "rescued", kept.Refs[0])}))
}
