package main

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func (a *app) blockedCommand() *cobra.Command {
	var follow, asJSON bool
	command := a.onSandbox("blocked", "List the connections that were denied, by host", func(ctx context.Context, s sandbox.Sandbox) error {
		if follow {
			return a.followDenials(ctx, s, asJSON)
		}
		denials, err := s.Driver.Denials(ctx, s.Name, time.Time{})
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(a.streams, append([]driver.Denial{}, denials...))
		case len(denials) == 0:
			return a.printf("Nothing was blocked for %s.", s.Name)
		}
		rows := [][]string{{"HOST", "COUNT", "LAST", "FIX OR REASON"}}
		for _, denial := range denials {
			rows = append(rows, denialRow(denial))
		}
		return a.table(rows)
	})
	command.Flags().BoolVarP(&follow, "follow", "f", false, "print new ones as they come; with --json, an object on each line")
	jsonFlag(command, &asJSON)
	command.Example = "  agentbox blocked\n  agentbox blocked --follow"
	return command
}

func denialRow(denial driver.Denial) []string {
	return []string{denial.Host, strconv.Itoa(denial.Count), denial.Last.Local().Format(time.DateTime), cmp.Or(denial.Fix, denial.Reason)}
}

func (a *app) followDenials(ctx context.Context, s sandbox.Sandbox, asJSON bool) error {
	var since time.Time
	for ticks := time.Tick(time.Second); ; {
		denials, err := s.Driver.Denials(ctx, s.Name, since)
		if err != nil {
			return err
		}
		for _, denial := range slices.Backward(denials) {
			since = denial.Last
			if err := a.printDenial(denial, asJSON); err != nil {
				return err
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *app) printDenial(denial driver.Denial, asJSON bool) error {
	if !asJSON {
		return a.table([][]string{denialRow(denial)})
	}
	line, err := json.Marshal(denial)
	if err != nil {
		return err
	}
	return a.printf("%s", safetext.JSON(line))
}

// noteDenials says what was blocked during a session.
func (a *app) noteDenials(ctx context.Context, s sandbox.Sandbox, since time.Time) {
	denials, err := s.Driver.Denials(ctx, s.Name, since)
	if err != nil {
		a.notef("warning: could not read what was blocked: %s", safetext.Block(err.Error()))
	}
	const shown = 5
	for _, denial := range denials[:min(shown, len(denials))] {
		a.notef("Blocked %s (%s): %s", safetext.Line(denial.Host), plural(denial.Count, "time"), safetext.Line(cmp.Or(denial.Fix, denial.Reason)))
	}
	if len(denials) > shown {
		a.notef("List the other %d with: agentbox blocked", len(denials)-shown)
	}
}
