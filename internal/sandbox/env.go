package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/guestenv"
	"agentbox/internal/statefile"
)

func (s Sandbox) variablesFile() string {
	return filepath.Join(s.manager.stateDir(s.Name), "env.json")
}

// VariableNames lists the variables that the user has given to the sandbox.
func (s Sandbox) VariableNames() ([]string, error) {
	variables, err := guestenv.Load(s.variablesFile())
	return variables.Names(), err
}

// SetVariables gives variables to whatever starts in the sandbox from now on.
// The VM ends as it was found.
func (s Sandbox) SetVariables(ctx context.Context, added guestenv.Variables) error {
	return s.awake(ctx, func(s Sandbox) error {
		variables, err := guestenv.Load(s.variablesFile())
		if err != nil {
			return err
		}
		maps.Copy(variables, added)
		if err := variables.Check(); err != nil {
			return err
		}
		// The host's list comes first, so that the guest never holds what it does not show.
		if err := statefile.Write(s.variablesFile(), variables.File()); err != nil {
			return err
		}
		return s.sendVariables(ctx, variables)
	})
}

// RemoveVariable undoes SetVariables.
func (s Sandbox) RemoveVariable(ctx context.Context, name string) error {
	return s.awake(ctx, func(s Sandbox) error {
		variables, err := guestenv.Load(s.variablesFile())
		if err != nil {
			return err
		}
		if _, set := variables[name]; !set {
			return fmt.Errorf("%s has no variable %s\nList them with: agentbox env ls", s.Name, name)
		}
		delete(variables, name)
		if err := s.sendVariables(ctx, variables); err != nil {
			return err
		}
		return statefile.Write(s.variablesFile(), variables.File())
	})
}

func (s Sandbox) resendVariables(ctx context.Context) error {
	variables, err := guestenv.Load(s.variablesFile())
	if err != nil {
		return err
	}
	return s.sendVariables(ctx, variables)
}

// sendVariables uses standard input, since other users of the host can read a command line.
func (s Sandbox) sendVariables(ctx context.Context, variables guestenv.Variables) error {
	file, err := json.Marshal(variables.File())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, installLimit)
	defer cancel()
	return s.runTool(ctx, driver.Command{Args: []string{guestconf.Binary, "take-env"}, Stdin: bytes.NewReader(file), Stdout: io.Discard})
}
