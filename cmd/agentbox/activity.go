package main

import (
	"context"
	"errors"
	"fmt"

	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

func activityRows(status sandbox.Status) (rows [][]string) {
	for _, session := range status.Sessions {
		state := "detached"
		if session.Attached {
			state = "attached"
		}
		text := fmt.Sprintf("%d, %s, running %.40s", session.ID, state, session.Program)
		if session.Branch != "" {
			text += fmt.Sprintf(", for %.200s", session.Branch)
		}
		rows = append(rows, []string{"Session", text})
	}
	for _, agent := range status.Agents {
		rows = append(rows, []string{"Agent", agent.String()})
	}
	return rows
}

// warnOfAgents gives a person at a terminal the chance to call a stop off.
func (a *app) warnOfAgents(ctx context.Context, s sandbox.Sandbox, yes bool) error {
	agents, err := s.Agents(ctx)
	if err != nil && ctx.Err() == nil {
		a.notef("warning: an agent may still be working: %s", safetext.Block(err.Error()))
	}
	for _, agent := range agents {
		a.notef("warning: %s is still running, and a stop ends it", agent)
	}
	if len(agents) == 0 || yes || !a.canAsk() {
		return ctx.Err()
	}
	agreed, err := a.ask(ctx, "Stop "+s.Name+"?")
	if err == nil && !agreed {
		return errors.New("nothing was stopped")
	}
	return err
}
