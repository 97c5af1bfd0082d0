package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
)

func (a *app) copyCommand() *cobra.Command {
	var force bool
	var project string
	command := &cobra.Command{
		Use:   "cp SRC... DST",
		Short: "Copy files and folders into the sandbox, or out of it",
		Long: `Copy files and folders into the sandbox, or out of it, starting the VM if needed.
A path in the sandbox starts with a colon, and is read from the top of the clone
unless it goes on with / or ~. A source lands inside DST if that is a folder.
What is copied out has not been through agentbox diff.`,
		Example: "  agentbox cp ~/Pictures/bug.png :/tmp\n  agentbox cp :dist .",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			destination, inward := cutGuestPath(args[len(args)-1])
			var copies []sandbox.Copy
			for _, arg := range args[:len(args)-1] {
				source, outward := cutGuestPath(arg)
				if outward == inward || source == "" || destination == "" {
					return usagef("start the sandbox's side, and only that, with a colon: agentbox cp FILE :/tmp, or agentbox cp :dist .")
				}
				copies = append(copies, sandbox.Copy{Source: source, Destination: destination, Force: force})
			}
			s, err := a.find(cmd.Context(), project)
			if err != nil {
				return err
			}
			transfer := s.CopyOut
			if inward {
				transfer = s.CopyIn
			}
			for _, c := range copies {
				if len(copies) > 1 {
					c.Destination += "/" // It must be a folder.
				}
				summary, err := transfer(cmd.Context(), c)
				if err == nil {
					err = a.printf("%s", summary)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().BoolVarP(&force, "force", "f", false, "replace files that differ")
	command.Flags().StringVar(&project, "project", "", "the project, if not the one around the current folder")
	command.Flags().BoolP("recursive", "r", false, "folders are always copied whole")
	command.Flags().Lookup("recursive").Hidden = true
	return command
}

func cutGuestPath(arg string) (path string, inGuest bool) {
	if path, inGuest = strings.CutPrefix(arg, ":"); inGuest {
		path = cmp.Or(path, ".")
	}
	return path, inGuest
}
