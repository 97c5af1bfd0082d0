package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/activity"
	"agentbox/internal/config"
	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
	"agentbox/internal/template"
)

func (a *app) templateCommand() *cobra.Command {
	return family("template", "Manage the systems that sandboxes start from",
		a.templateBuildCommand(), a.templateListCommand(), a.templateRemoveCommand(), a.templatePruneCommand(),
		a.templateExportCommand(), a.templateLoadCommand())
}

func (a *app) templateBuildCommand() *cobra.Command {
	var force, export bool
	var network string
	command := &cobra.Command{
		Use: "build", Short: "Build the template that AGENTBOX_TEMPLATE names", Args: cobra.NoArgs,
		Example: "  agentbox template build --force",
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := a.manager()
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("network") {
				if manager.Config.BuilderNetwork, err = config.ParseRules(network); err != nil {
					return usagef("--network: %w", err)
				}
			}
			result, built, err := manager.BuildTemplate(cmd.Context(), force)
			if err != nil {
				return err
			}
			outcome := "Built %s."
			if !built {
				outcome = "The template %s exists. Rebuild it with: agentbox template build --force"
			}
			if err := a.printf(outcome, result.Name); err != nil || !export {
				return err
			}
			return a.exportTemplate(cmd.Context(), manager, result.Name, "")
		},
	}
	command.Flags().BoolVar(&force, "force", false, "rebuild it if it exists; sandboxes keep the one that they were made from")
	command.Flags().BoolVar(&export, "export", false, "also export it")
	command.Flags().StringVar(&network, "network", "", "the `hosts` that the builder may reach, with commas between")
	return command
}

func (a *app) templateListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the templates", Args: cobra.NoArgs,
		Example: "  agentbox template ls",
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := a.manager()
			if err != nil {
				return err
			}
			stored, err := manager.Default.Templates(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.streams, append([]driver.Template{}, stored...))
			}
			rows := [][]string{{"NAME", "DIGEST", "SIZE", "CREATED"}}
			for _, t := range stored {
				rows = append(rows, []string{
					cmp.Or(t.Name, "(replaced)"), fmt.Sprintf("%.19s", t.Digest), mebibytes(t.Size), t.Created.Local().Format(time.DateTime),
				})
			}
			return a.table(rows)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) templateRemoveCommand() *cobra.Command {
	command := a.onManager("rm <name>", "Remove a template; sandboxes made from it keep working", cobra.ExactArgs(1),
		func(ctx context.Context, manager *sandbox.Manager, args []string) error {
			name, err := template.Normalize(args[0])
			if err != nil {
				return usageError{err}
			}
			if err := manager.Default.RemoveTemplate(ctx, name); err != nil {
				return err
			}
			return a.printf("Removed %s.", name)
		})
	command.Example = "  agentbox template rm agentbox-rust:v1"
	return command
}

func (a *app) templatePruneCommand() *cobra.Command {
	command := a.onManager("prune", "Delete the replaced templates that no sandbox stands on", cobra.NoArgs,
		func(ctx context.Context, manager *sandbox.Manager, _ []string) error {
			deleted, err := manager.Default.PruneTemplates(ctx)
			if err != nil {
				return err
			}
			var freed int64
			for _, t := range deleted {
				freed += t.Size
			}
			return a.printf("Deleted %s (%s).", plural(len(deleted), "template"), mebibytes(freed))
		})
	command.Example = "  agentbox template prune"
	return command
}

func (a *app) templateExportCommand() *cobra.Command {
	var output string
	command := a.onManager("export [name]", "Write a template to a file, for another machine", cobra.MaximumNArgs(1),
		func(ctx context.Context, manager *sandbox.Manager, args []string) error {
			name, err := template.Normalize(cmp.Or(optional(args, 0), manager.Config.Template))
			if err != nil {
				return usageError{err}
			}
			return a.exportTemplate(ctx, manager, name, output)
		})
	command.Flags().StringVarP(&output, "output", "o", "", "the `file` to write, instead of one in agentbox's exports folder")
	command.Example = "  agentbox template export -o template.tar"
	return command
}

func (a *app) exportTemplate(ctx context.Context, manager *sandbox.Manager, name, path string) error {
	if path == "" {
		if err := os.MkdirAll(manager.Dirs.Exports(), 0o700); err != nil {
			return err
		}
		path = filepath.Join(manager.Dirs.Exports(), template.ExportFileName(name))
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	defer activity.Step(ctx, "Exporting "+name)()
	if err := manager.Default.ExportTemplate(ctx, name, path); err != nil {
		return err
	}
	return a.printf("Exported %s to %s", name, safetext.Line(path))
}

func (a *app) templateLoadCommand() *cobra.Command {
	command := a.onManager("load <file>", "Store an exported template under the name that it had", cobra.ExactArgs(1),
		func(ctx context.Context, manager *sandbox.Manager, args []string) error {
			path, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			defer activity.Step(ctx, "Loading "+path)()
			loaded, err := manager.Default.LoadTemplate(ctx, path)
			if err != nil {
				return err
			}
			return a.printf("Loaded %s.", safetext.Line(loaded.Name))
		})
	command.Example = "  agentbox template load template.tar"
	return command
}
