package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/dirs"
	"agentbox/internal/hostmcp/workspace"
	"agentbox/internal/safetext"
)

func workspaces() workspace.Store { return workspace.Store{Dirs: dirs.FromEnvironment()} }

func (a *app) workspaceCommand() *cobra.Command {
	command := family("workspace", "Choose the projects that agentbox mcp offers",
		a.workspaceAddCommand(), a.workspaceListCommand(), a.workspaceRemoveCommand(), a.workspaceImportCommand())
	command.Aliases = []string{"ws"}
	return command
}

func (a *app) workspaceAddCommand() *cobra.Command {
	var given workspace.Workspace
	var idle int64
	command := &cobra.Command{
		Use: "add [path]", Short: "Register a project, or change its settings", Args: cobra.MaximumNArgs(1),
		Long: `Register a project, or a folder in one. Commands run in its sandbox: in a container
there if you name an image or a container, and otherwise in the VM itself.`,
		Example: "  agentbox workspace add\n  agentbox workspace add ~/code/shop --image node:22 --copy",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if given.Path, err = workspace.Resolve(cmd.Context(), optional(args, 0)); err != nil {
				return err
			}
			if cmd.Flags().Changed("idle-timeout") {
				given.IdleTimeout = &idle
			}
			given.Name = cmp.Or(given.Name, filepath.Base(given.Path))
			verb := "Added"
			err = workspaces().Edit(cmd.Context(), func(file *workspace.File) error {
				existing := file.Find(given.Name)
				if existing == nil {
					file.Workspaces = append(file.Workspaces, given)
					return given.Check()
				}
				if existing.Path != given.Path && !cmd.Flags().Changed("name") && isFolder(existing.Path) {
					return fmt.Errorf("the workspace %s is %s\nChoose another name with --name", given.Name, existing.Path)
				}
				verb, *existing = "Updated", existing.With(given)
				return existing.Check()
			})
			if err != nil {
				return err
			}
			return a.printf("%s workspace: %s", verb, given.Name)
		},
	}
	flags := command.Flags()
	flags.StringVar(&given.Name, "name", "", "its name, instead of the folder's")
	flags.StringVar(&given.Image, "image", "", "run each command in a new container of this image")
	flags.StringVar(&given.Container, "container", "", "run commands in this container, which runs in the sandbox")
	flags.StringVar(&given.ContainerPath, "containerPath", "", "the folder's path in the container (default /workspace)")
	flags.StringVar(&given.Network, "network", "", "the Docker network in the sandbox that containers join")
	flags.BoolVar(&given.Copy, "copy", false, "give each token a throwaway sandbox")
	flags.Int64Var(&idle, "idle-timeout", 0, "close an unused token after this many `MILLISECONDS`; 0 is never (default 600000)")
	flags.StringVar(&given.RunTemplate, "run-template", "", "the command line that replaces docker run")
	flags.StringVar(&given.ExecTemplate, "exec-template", "", "the command line that replaces docker exec")
	return command
}

func (a *app) workspaceListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the workspaces", Args: cobra.NoArgs,
		Example: "  agentbox workspace list",
		RunE: func(*cobra.Command, []string) error {
			file, err := workspaces().Read()
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.streams, append([]workspace.Workspace{}, file.Workspaces...))
			case len(file.Workspaces) == 0:
				return a.printf("No workspaces are registered. Add one with: agentbox workspace add")
			}
			rows := [][]string{{"Registered workspaces:"}}
			for i, w := range file.Workspaces {
				rows = append(rows, []string{""}, []string{fmt.Sprintf("%d. %s", i+1, w.Name)})
				rows = append(rows, workspaceRows(w)...)
			}
			return a.table(rows)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func workspaceRows(w workspace.Workspace) (rows [][]string) {
	status, copies, idle := "missing", "", ""
	if isFolder(w.Path) {
		status = "exists"
	}
	if w.Copy {
		copies = "Yes"
	}
	if w.IdleTimeout != nil {
		idle = fmt.Sprint(*w.IdleTimeout, " ms")
	}
	for _, field := range [][2]string{
		{"Dir", w.Path}, {"Status", status}, {"Container", w.Container}, {"Docker Image", w.Image}, {"Container Path", w.ContainerPath},
		{"Docker Network", w.Network}, {"Copy Files", copies}, {"Idle Timeout", idle}, {"Run Template", w.RunTemplate}, {"Exec Template", w.ExecTemplate},
	} {
		if field[1] != "" {
			rows = append(rows, []string{"   " + field[0] + ": " + field[1]})
		}
	}
	return rows
}

func (a *app) workspaceRemoveCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "remove [name or path]", Aliases: []string{"rm"}, Short: "Stop offering a workspace; its sandbox stays", Args: cobra.MaximumNArgs(1),
		Example: "  agentbox workspace remove\n  agentbox workspace remove shop",
		RunE: func(cmd *cobra.Command, args []string) error {
			target, folder := cmp.Or(optional(args, 0), "."), ""
			if name == "" && (target == "." || target == ".." || strings.Contains(target, "/")) {
				var err error
				if folder, err = workspace.Resolve(cmd.Context(), target); err != nil {
					// A folder that is gone can still be taken off the list.
					folder, _ = filepath.Abs(target)
				}
			} else {
				name = cmp.Or(name, target)
			}
			var removed []string
			err := workspaces().Edit(cmd.Context(), func(file *workspace.File) error {
				file.Workspaces = slices.DeleteFunc(file.Workspaces, func(w workspace.Workspace) bool {
					matches := w.Name == name || w.Path == folder
					if matches {
						removed = append(removed, "Removed workspace: "+safetext.Line(w.Name))
					}
					return matches
				})
				return nil
			})
			if err != nil {
				return err
			}
			return a.printf("%s", cmp.Or(strings.Join(removed, "\n"), "No workspace is registered as "+safetext.Line(cmp.Or(name, folder))))
		},
	}
	command.Flags().StringVar(&name, "name", "", "the workspace's name, even if it looks like a path")
	return command
}

func (a *app) workspaceImportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import [FILE]", Short: "Register the workspaces of codebox's ~/.codespin/codebox.json", Args: cobra.MaximumNArgs(1),
		Example: "  agentbox workspace import",
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := workspaces().Import(cmd.Context(), cmp.Or(optional(args, 0), filepath.Join(os.Getenv("HOME"), ".codespin", "codebox.json")))
			if err != nil {
				return err
			}
			var rows [][]string
			for _, w := range imported.Workspaces {
				rows = append(rows, []string{"Imported workspace: " + w.Name})
				if needs := w.Needs(); needs != "" {
					rows = append(rows, []string{"  " + needs})
				}
			}
			for _, left := range imported.Left {
				rows = append(rows, []string{"Not carried over: " + strings.ReplaceAll(left, "\n", "; ")})
			}
			if len(rows) == 0 {
				return errors.New("the file has no workspaces")
			}
			return a.table(rows)
		},
	}
}
