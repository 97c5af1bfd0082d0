package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
)

type diagnosis struct {
	OK      bool           `json:"ok"`
	Backend string         `json:"backend"`
	Checks  []driver.Check `json:"checks"`
}

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check the prerequisites, and name the fix for each", Args: cobra.NoArgs,
		Example: "  agentbox doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var result diagnosis
			if manager, err := a.manager(); err != nil {
				problem, fix, _ := strings.Cut(err.Error(), "\n")
				result.Checks = []driver.Check{{Name: "config", Status: driver.Fail, Detail: problem, Fix: fix}}
			} else {
				result.Backend, result.Checks = manager.Default.Name(), manager.Checks(cmd.Context())
			}
			result.OK = !slices.ContainsFunc(result.Checks, func(c driver.Check) bool { return c.Status == driver.Fail })
			if err := a.printDiagnosis(result, asJSON); err != nil || result.OK {
				return err
			}
			return exitStatus(exitFailure)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) printDiagnosis(result diagnosis, asJSON bool) error {
	if asJSON {
		return printJSON(a.streams, result)
	}
	var rows [][]string
	for _, check := range result.Checks {
		rows = append(rows, []string{string(check.Status), check.Name, check.Detail})
		for line := range strings.Lines(check.Fix) {
			rows = append(rows, []string{"", "", "fix: " + strings.TrimSpace(line)})
		}
	}
	return a.table(rows)
}
