package main

import (
	"github.com/spf13/cobra"

	"agentbox/internal/qemu/supervisor"
	"agentbox/internal/sandbox"
	"agentbox/internal/transfer"
)

func superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use: supervisor.CommandName, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return supervisor.Main(cmd.Context(), args[0]) },
	}
}

func (a *app) uploadPackCommand() *cobra.Command {
	return &cobra.Command{
		Use: sandbox.UploadPackCommand, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			manager, err := a.manager()
			if err != nil {
				return transfer.Refuse(a.out, err)
			}
			return manager.ServeRemote(cmd.Context(), args[0], a.in, a.out)
		},
	}
}
