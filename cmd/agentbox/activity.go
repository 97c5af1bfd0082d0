package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentbox/internal/jobs"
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
	const endedRunsShown = 3
	for i, run := range status.Runs {
		if run.State == jobs.Running || i >= len(status.Runs)-endedRunsShown {
			rows = append(rows, []string{"Run", describeRun(run)})
		}
	}
	if status.Server != nil {
		rows = append(rows, []string{"Server", describeServer(*status.Server)})
	}
	if status.ServerFailed {
		rows = append(rows, []string{"Server", "failed; see agentbox serve --logs"})
	}
	for _, failed := range status.FailedCron {
		rows = append(rows, []string{"Failed job", fmt.Sprintf("%.200s at %.20s (%.20s); see agentbox cron history", failed.Job, failed.FiredAt, failed.Status)})
	}
	return rows
}

func describeRun(run jobs.Job) string {
	text := fmt.Sprintf("%.40s, %.20s", run.ID, run.State)
	if run.State == jobs.Ended {
		text += fmt.Sprintf(" with status %d", run.ExitCode)
	}
	if run.Branch != "" {
		text += fmt.Sprintf(", on %.200s", run.Branch)
	}
	return text + fmt.Sprintf(": %.60s", run.Title)
}

func describeServer(server sandbox.Server) string {
	var modes []string
	for _, mode := range []struct {
		on   bool
		name string
	}{{server.API, "REST, OpenAI"}, {server.MCP, "MCP"}, {server.Telegram != "", "Telegram"}, {server.Cron != "", "cron"}} {
		if mode.on {
			modes = append(modes, mode.name)
		}
	}
	text := strings.Join(modes, ", ")
	if server.Port != 0 {
		text += fmt.Sprintf(" at 127.0.0.1:%d", server.Port)
	}
	if server.Restarts > 0 {
		text += ", restarted " + plural(server.Restarts, "time")
	}
	return text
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
