package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/sandbox"
)

func (a *app) statusCommand() *cobra.Command {
	var all, asJSON bool
	command := &cobra.Command{
		Use: "status [path]", Short: "Show the project's sandbox and its Git state", Args: cobra.MaximumNArgs(1),
		Example: "  agentbox status\n  agentbox status --all --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if all {
				return a.listSandboxes(cmd.Context(), asJSON)
			}
			s, err := a.find(cmd.Context(), optional(args, 0))
			if err != nil {
				return err
			}
			status, err := s.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.streams, status)
			}
			return a.printStatus(status)
		},
	}
	command.Flags().BoolVar(&all, "all", false, "list every sandbox on this host")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) printStatus(status sandbox.Status) error {
	rows := [][]string{
		{"Sandbox", status.Name}, {"State", string(status.State)}, {"Backend", status.Backend},
		{"Template", cmp.Or(status.Template, "unknown")}, {"Project", status.Project},
		{"Host branch", cmp.Or(status.HostBranch, "none")},
	}
	asOf := ", as of the last fetch"
	if status.Checked {
		asOf = ""
		rows = append(rows, []string{"Guest branch", cmp.Or(status.GuestBranch, "none")})
	}
	if len(status.Unmerged) == 0 {
		rows = append(rows, []string{"To review", "nothing" + asOf})
	}
	for _, branch := range status.Unmerged {
		rows = append(rows, []string{"To review", fmt.Sprintf("%s on %s%s", plural(branch.Commits, "commit"), branch.Branch, asOf)})
	}
	for _, work := range status.Unsaved {
		rows = append(rows, []string{"Only in VM", work})
	}
	err := a.table(append(rows, activityRows(status)...))
	if status.Emulated {
		a.notef("warning: %s", sandbox.EmulationNotice(driver.Machine{KVMFailure: status.KVMFailure}))
	}
	return err
}

func (a *app) listSandboxes(ctx context.Context, asJSON bool) error {
	manager, err := a.manager()
	if err != nil {
		return err
	}
	sandboxes, unlisted := manager.List(ctx)
	if asJSON {
		return errors.Join(printJSON(a.streams, sandboxes), unlisted)
	}
	rows := [][]string{{"SANDBOX", "STATE", "AGENTBOX"}}
	for _, row := range sandboxes {
		owner := row.Project
		if !row.Registered {
			owner = "not registered"
		} else if row.Stale {
			owner = "registered path is gone: " + row.Project
		}
		rows = append(rows, []string{row.Name, string(row.State), owner})
	}
	return errors.Join(a.table(rows), unlisted)
}
