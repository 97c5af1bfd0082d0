package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
	"agentbox/internal/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var asJSON bool
	command := a.onSandbox("verify", "Try the boundary from inside, as the guest's root", func(ctx context.Context, s sandbox.Sandbox) error {
		results, err := s.Verify(ctx)
		if err != nil {
			return err
		}
		if err := a.printVerdicts(results, asJSON); err != nil {
			return err
		}
		some := func(outcome verify.Outcome) bool {
			return slices.ContainsFunc(results, func(r verify.Result) bool { return r.Outcome == outcome })
		}
		switch {
		case some(verify.Breached):
			return errors.New("the boundary is breached\nStop the sandbox with agentbox stop, and see agentbox doctor")
		case some(verify.Unchecked):
			return errors.New("not every check could be made, so the boundary is not verified")
		}
		return nil
	})
	jsonFlag(command, &asJSON)
	command.Example = "  agentbox verify"
	return command
}

func (a *app) printVerdicts(results []verify.Result, asJSON bool) error {
	if asJSON {
		return printJSON(a.streams, results)
	}
	rows := [][]string{{"CHECK", "RESULT", "ATTEMPT"}}
	for _, result := range results {
		rows = append(rows, []string{result.Check, string(result.Outcome), result.Detail})
	}
	return a.table(rows)
}
