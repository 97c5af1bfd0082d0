package guesttool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentbox/internal/guestconf"
	"agentbox/internal/guestenv"
	"agentbox/internal/statefile"
)

// inState names a file that agentbox keeps in the user's home folder.
func inState(name string) (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "agentbox", name), err
}

const variablesFile = "env.json"

func (t Tool) variablesCommand() *cobra.Command {
	return t.command("take-env", "Store the variables of agentbox env, from standard input", func(context.Context, guestconf.Settings) error {
		var file guestenv.File
		if err := json.NewDecoder(os.Stdin).Decode(&file); err != nil {
			return fmt.Errorf("read the variables: %w", err)
		}
		path, err := inState(variablesFile)
		if err != nil {
			return err
		}
		return statefile.Write(path, file)
	})
}

// setVariables gives this process those of agentbox env.
func setVariables() error {
	path, err := inState(variablesFile)
	if err != nil {
		return err
	}
	variables, err := guestenv.Load(path)
	if err != nil {
		return needsUpdate(fmt.Errorf("read the variables of agentbox env: %w", err))
	}
	for name, value := range variables {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}
