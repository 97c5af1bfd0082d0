package guesttool

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agentbox/internal/guestconf"
	"agentbox/internal/guestenv"
	"agentbox/internal/statefile"
)

func (t Tool) variablesCommand() *cobra.Command {
	return t.command("take-env", "Store the variables of agentbox env, from standard input", func(context.Context, guestconf.Settings) error {
		var file guestenv.File
		if err := json.NewDecoder(os.Stdin).Decode(&file); err != nil {
			return fmt.Errorf("read the variables: %w", err)
		}
		return statefile.Write(guestenv.PathIn(os.Getenv("HOME")), file)
	})
}

// setVariables gives this process those of agentbox env.
func setVariables() error {
	variables, err := guestenv.Load(guestenv.PathIn(os.Getenv("HOME")))
	if err != nil {
		return needsUpdate(fmt.Errorf("read the variables of agentbox env: %w", err))
	}
	return setEnvironment(append(os.Environ(), variables.Environ()...))
}
