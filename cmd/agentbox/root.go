package main

import (
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/version"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "agentbox",
		Short: "Give each Git project a microVM in which a coding agent works unattended",
		Long: `agentbox gives each Git project a microVM in which Claude Code or Codex works
unattended: a private clone, no origin, and a network that denies by default.

  agentbox create     make the VM and open a shell in it
  claude-agent        in the VM: let the agent edit and commit
  agentbox diff       on the host: review its commits
  agentbox merge      take them

[path] is the project, by default the one around the current folder.`,
		Version:       version.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "show the programs that agentbox runs")
	root.SetVersionTemplate("agentbox {{.Version}}\n")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Sandbox", []*cobra.Command{
			a.createCommand(), a.openCommand(), a.shellCommand(), a.execCommand(), a.startCommand(), a.stopCommand(),
			a.statusCommand(), a.removeCommand(),
		}},
		{"Commits", []*cobra.Command{a.diffCommand(), a.mergeCommand(), a.fetchCommand(), a.syncCommand()}},
		{"Unattended", []*cobra.Command{a.runCommand(), a.serveCommand(), a.cronCommand(), a.mcpCommand(), a.workspaceCommand()}},
		{"Boundary", []*cobra.Command{
			a.allowCommand(), a.denyCommand(), a.allowlistCommand(), a.policyCommand(), a.blockedCommand(),
			a.portCommand(), a.loginCommand(), a.logoutCommand(), a.verifyCommand(),
		}},
		{"Customising", []*cobra.Command{a.setupCommand(), a.envCommand(), a.copyCommand(), a.sshConfigCommand()}},
		{"Upkeep", []*cobra.Command{
			a.initCommand(), a.updateCommand(), a.forgetCommand(), a.templateCommand(), a.diskCommand(), a.doctorCommand(), a.versionCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(superviseCommand(), writeShareCommand(), a.uploadPackCommand(), a.sshStdioCommand(), a.watchThrowawayCommand())
	a.addCompletions(root)
	return root
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Example: "  agentbox version",
		RunE:    func(*cobra.Command, []string) error { return a.printf("agentbox %s", version.Release) },
	}
}

// family is a command that only groups others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddCommand(members...)
	var examples []string
	for _, member := range members {
		first, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, first)
	}
	command.Example = strings.Join(examples, "\n")
	return command
}
