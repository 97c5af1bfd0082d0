package servermodes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"

	"agentbox/internal/process"
	"agentbox/servermodes/internal/agent"
)

// attempt starts the agent once and puts what it said in the result.
func (j *job) attempt(ctx context.Context, turn agent.Turn) (agent.Outcome, error) {
	config := j.engine.config
	var scratch agent.Scratch
	defer scratch.Remove()
	launch, err := j.adapter.Launch(turn, &scratch)
	if err != nil {
		return agent.Outcome{}, err
	}
	command := j.command()
	parser := j.adapter.NewParser()
	var stdout bytes.Buffer
	exit, err := process.Run(ctx, process.Spec{
		Argv: slices.Concat(command, launch.Args), Dir: j.workspace.dir, Env: slices.Concat(config.Env, launch.Env),
		Tag: j.id, Stdin: launch.Stdin, Stderr: j.Stderr, MaxLineBytes: MaxOutputBytes,
		OnLine: func(line []byte) error { return j.record(line, parser, &stdout) },
	})

	outcome := parser.Outcome(exit.Stderr)
	if outcome.UsageIsCumulative {
		outcome.Usage = j.usageSinceLastTurn(outcome)
	}
	r := &j.result
	r.ExitCode, r.Text, r.Truncated = exit.Code, outcome.Text, outcome.Truncated
	r.SessionID, r.Usage = outcome.SessionID, agent.AddUsage(r.Usage, outcome.Usage, 1)
	r.Stdout, r.Stderr = stdout.String(), exit.Stderr

	failure := outcome.Failure
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		r.ExitCode, failure = exitNotFound, "binary not found: "+command[0]
	case err != nil:
		failure = err.Error()
	case failure == "" && exit.Code == 0 && !outcome.Complete:
		failure = "the agent ended without a result"
	}
	if failure != "" {
		r.ExitCode = cmp.Or(r.ExitCode, 1)
		if !strings.Contains(r.Stderr, failure) {
			r.Stderr = agent.Paragraphs(r.Stderr, failure)
		}
	}
	r.Attempts = append(r.Attempts, Attempt{Index: len(r.Attempts), Usage: outcome.Usage, ExitCode: r.ExitCode})
	if r.ExitCode != 0 {
		return outcome, errorf(AgentFailed, "agent exited with code %d: %.500s", r.ExitCode, cmp.Or(failure, strings.TrimSpace(r.Stderr), "it gave no reason"))
	}
	return outcome, nil
}

// record takes one line of the agent's output.
func (j *job) record(line []byte, parser agent.Parser, stdout *bytes.Buffer) error {
	if j.KeepStdout || j.KeepEvents {
		if j.keptBytes += len(line) + 1; j.keptBytes > MaxOutputBytes {
			return errors.New("the agent's output is larger than 64 MiB; ask again without events or raw output")
		}
	}
	if j.KeepStdout {
		stdout.Write(line)
		stdout.WriteByte('\n')
	}
	if j.Stdout != nil {
		if _, err := j.Stdout.Write(append(slices.Clip(line), '\n')); err != nil {
			return err
		}
	}
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return nil
	}
	j.sequence++
	event := Event{Sequence: j.sequence, Attempt: len(j.result.Attempts), Backend: j.Agent}
	if line[0] == '{' && json.Valid(line) {
		event.Type, event.Text = parser.Parse(line)
		event.Type, event.Record = cmp.Or(event.Type, "unknown"), bytes.ToValidUTF8(line, []byte("\uFFFD"))
	} else {
		event.Type = "raw_stdout"
		event.Record, _ = json.Marshal(map[string]string{"line": string(line)}) // A string always encodes.
	}
	if j.KeepEvents {
		j.result.Events = append(j.result.Events, event)
	}
	if j.OnEvent != nil {
		j.OnEvent(event)
	}
	return nil
}
