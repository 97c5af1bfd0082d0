package guesttool

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/filecopy"
)

func (t Tool) copyCommand() *cobra.Command {
	give := &cobra.Command{
		Use: "give SOURCE", Short: "Write a file or folder to standard output", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			source, err := t.locate(args[0])
			if err != nil {
				return err
			}
			return filecopy.Pack(t.Stdout, source)
		},
	}
	options := filecopy.Options{MaxBytes: math.MaxInt64}
	take := &cobra.Command{
		Use: "take DESTINATION NAME", Short: "Store the file or folder on standard input", Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			destination, err := t.locate(args[0])
			if err != nil {
				return err
			}
			target, err := filecopy.Target(destination, args[0], args[1])
			if err != nil {
				return err
			}
			result, err := filecopy.Unpack(os.Stdin, target, options)
			if err == nil {
				_, err = fmt.Fprintln(t.Stdout, result)
			}
			return err
		},
	}
	take.Flags().BoolVar(&options.Force, "force", false, "replace files that differ")
	command := &cobra.Command{Use: "cp", Short: "The sandbox's end of agentbox cp"}
	command.AddCommand(give, take)
	return command
}

// locate reads a path as the user means it: from the clone, or with ~ from the home folder.
func (t Tool) locate(typed string) (string, error) {
	if filepath.IsAbs(typed) {
		return filepath.Clean(typed), nil
	}
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, typed[1:]), err
	}
	settings, err := t.settings()
	return filepath.Join(settings.Workspace, typed), err
}
