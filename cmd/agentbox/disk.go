package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
)

func (a *app) diskCommand() *cobra.Command {
	var free, asJSON bool
	command := a.onManager("disk", "Show the disk space that agentbox uses, or free some", cobra.NoArgs,
		func(ctx context.Context, manager *sandbox.Manager, _ []string) error {
			if free {
				freed, err := manager.FreeDisk(ctx)
				if err != nil {
					return err
				}
				a.notef("Freed %s.", mebibytes(freed))
			}
			all, err := manager.DiskUsage(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.streams, all)
			}
			var total int64
			rows := [][]string{{"WHAT", "SIZE", "WHERE"}}
			for _, usage := range all {
				total += usage.Bytes
				rows = append(rows, []string{strings.TrimSpace(usage.Kind + " " + usage.Name), mebibytes(usage.Bytes), usage.Path})
			}
			return a.table(append(rows, []string{"total", mebibytes(total), ""}))
		})
	command.Long = `Show what templates, exports, the cache and each sandbox take on this host.
Docker Sandboxes keeps its own disks elsewhere, and they are not counted.`
	command.Example = "  agentbox disk\n  agentbox disk --free"
	command.Flags().BoolVar(&free, "free", false, "first delete the cache, and replaced templates that no sandbox stands on")
	jsonFlag(command, &asJSON)
	return command
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }
