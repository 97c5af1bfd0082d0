package servermodes

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/schema"
)

const (
	maxRetries    = 3
	exitTimedOut  = 124
	exitNotFound  = 127
	exitCancelled = -9
)

// job is a checked request on its way to a Result.
type job struct {
	Request
	engine    *Engine
	adapter   agent.Adapter
	schema    *schema.Schema
	id        string
	workspace workspace

	result    Result
	sequence  int
	keptBytes int
}

func (j *job) firstTurn() agent.Turn {
	return agent.Turn{
		Prompt: j.Prompt, Images: j.Images, Model: j.Model, Effort: j.Effort,
		SystemPrompt: j.SystemPrompt, AppendSystemPrompt: j.AppendSystemPrompt,
		Tools: j.Tools, ExtraArgs: j.ExtraArgs, Schema: j.Schema,
		Resume: j.Resume, Continue: j.Continue && j.Caller == "",
	}
}

// instructedTurn is the first turn with the hint and the skills as they stand now.
func (j *job) instructedTurn() (agent.Turn, error) {
	turn := j.firstTurn()
	standing, err := agent.StandingInstructions(j.engine.config.HintFile, j.engine.config.SkillsDir)
	turn.AppendSystemPrompt = agent.Paragraphs(standing, turn.AppendSystemPrompt)
	return turn, err
}

func (j *job) command() []string {
	if command := j.engine.config.Commands[j.Agent]; len(command) > 0 {
		return command
	}
	return []string{j.Agent}
}

func (j *job) do(ctx context.Context) (Result, error) {
	j.result = Result{RunID: j.id, Agent: j.Agent, Workspace: j.workspace.dir}
	timeout := errorf(TimedOut, "timeout after %ss", strconv.FormatFloat(max(j.Timeout, 0).Seconds(), 'f', -1, 64))
	ctx, cancel := context.WithTimeoutCause(ctx, j.Timeout, timeout)
	defer cancel()

	listChanges := func() *Changes { return nil }
	if j.Branch != "" || j.ListChanges {
		listChanges = j.workspace.watchChanges(ctx)
	}
	var err error
	select {
	case j.engine.slots <- struct{}{}:
		err = j.converse(ctx)
		<-j.engine.slots
	case <-ctx.Done():
		err = ctx.Err()
	}
	switch {
	case err == nil || ctx.Err() == nil:
	case errors.Is(context.Cause(ctx), timeout):
		j.result.ExitCode, j.result.Text, j.result.Stderr, err = exitTimedOut, "", timeout.Error(), timeout
	case errors.Is(context.Cause(ctx), errClosed):
		j.result.ExitCode, err = exitCancelled, errClosed
	default:
		j.result.ExitCode, err = exitCancelled, errorf(Cancelled, "the run was cancelled")
	}
	j.result.Changes = listChanges()
	return j.result, err
}

// converse starts the agent until its answer is accepted or the retries are spent.
func (j *job) converse(ctx context.Context) error {
	turn, err := j.instructedTurn()
	if err != nil {
		return err
	}
	remembered := j.Continue && j.Resume == "" && j.Caller != ""
	if remembered {
		turn.Resume = j.lastSession()
	}
	for {
		outcome, err := j.attempt(ctx, turn)
		if remembered && turn.Resume != "" && outcome.UnknownSession {
			// The conversation was cleared, and the agent has done nothing yet.
			turn.Resume, remembered, j.result.Attempts = "", false, nil
			continue
		}
		j.rememberSession(outcome.SessionID)
		if err != nil {
			return err
		}
		remembered = false
		if err = j.judge(outcome); err == nil {
			return nil
		}
		reason := err.Error()
		j.result.Attempts[len(j.result.Attempts)-1].ParseError = &reason
		if len(j.result.Attempts) > maxRetries {
			return errorf(Rejected, "%s", reason)
		}
		// In the same conversation, the agent need not repeat the task's side effects.
		turn.Resume, turn.Continue = outcome.SessionID, false
		turn.Prompt = fmt.Sprintf("Your answer was rejected: %s\n\nGive a corrected answer in the required format. Do not repeat work that is done.", reason)
		if outcome.SessionID == "" {
			turn.Prompt = agent.Paragraphs(j.Prompt, "You answered:", outcome.Text, turn.Prompt)
		} else {
			turn.Images = nil
		}
	}
}

func (j *job) judge(outcome agent.Outcome) (err error) {
	if j.schema != nil {
		answer := outcome.Text
		if len(outcome.Structured) > 0 {
			answer = string(outcome.Structured)
		}
		if j.result.JSON, err = j.schema.Match(answer); err != nil {
			return err
		}
	}
	if j.Check != nil {
		if err = j.Check(outcome.Text); err != nil {
			j.result.JSON = nil
		}
	}
	return err
}
