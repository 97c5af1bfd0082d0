package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/sandbox"
)

// app is what every command has. Help needs neither settings nor a project,
// so those are loaded by the commands that use them.
type app struct {
	streams
	verbose bool
}

func (a *app) manager() (*sandbox.Manager, error) {
	folders := dirs.FromEnvironment()
	settings, err := config.Load(folders.ConfigFile(), os.Getenv)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find agentbox's own file: %w", err)
	}
	guest := filepath.Join(filepath.Dir(self), "agentbox-guest")
	manager := &sandbox.Manager{Dirs: folders, Config: settings, Self: self, GuestBinary: guest, Notes: a.err}
	return manager, chooseBackends(manager)
}

func (a *app) find(ctx context.Context, path string) (sandbox.Sandbox, error) {
	manager, err := a.manager()
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	return manager.Find(ctx, path)
}

// onSandbox makes a command of the form `NAME [path]`.
func (a *app) onSandbox(name, short string, run func(context.Context, sandbox.Sandbox) error) *cobra.Command {
	return a.onFound((*sandbox.Manager).Find, name, short, run)
}

type finder func(*sandbox.Manager, context.Context, string) (sandbox.Sandbox, error)

func (a *app) onFound(find finder, name, short string, run func(context.Context, sandbox.Sandbox) error) *cobra.Command {
	return a.onManager(name+" [path]", short, cobra.MaximumNArgs(1), func(ctx context.Context, manager *sandbox.Manager, args []string) error {
		s, err := find(manager, ctx, optional(args, 0))
		if err != nil {
			return err
		}
		return run(ctx, s)
	})
}

// onManager makes a command that concerns no one project.
func (a *app) onManager(use, short string, args cobra.PositionalArgs, run func(context.Context, *sandbox.Manager, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			manager, err := a.manager()
			if err != nil {
				return err
			}
			return run(cmd.Context(), manager, args)
		},
	}
}

func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// pathAndWord reads `[path] [word]`. A lone argument that is no folder is the word.
func pathAndWord(args []string) (path, word string) {
	if len(args) == 1 && !isFolder(args[0]) {
		return "", args[0]
	}
	return optional(args, 0), optional(args, 1)
}

func jsonFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "json", false, "print JSON")
}

func allowSecretsFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "allow-secrets", false, "go on although files look like secrets")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
