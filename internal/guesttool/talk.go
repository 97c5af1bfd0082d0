package guesttool

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"agentbox/internal/jobs"
	"agentbox/internal/serve"
	"agentbox/internal/worktree"
	"agentbox/servermodes"
)

// stagedCommand waits in a file, since the standard input of an interactive run is its terminal.
type stagedCommand struct {
	Dir       string
	Argv, Env []string
}

// stage prepares an interactive run for talk.
func (t Tool) stage(ctx context.Context, spec jobs.Spec) error {
	engine, request, err := t.engineFor(spec)
	if err != nil {
		return err
	}
	command := stagedCommand{Env: serve.Environment(spec.Env).ForAgents()}
	if command.Dir, command.Argv, err = engine.Interactive(ctx, request); err != nil {
		return err
	}
	// A folder outside Git has no head, and printChanges says so.
	head, _ := worktree.Head(ctx, command.Dir)
	file, err := os.CreateTemp("", "agentbox-staged-")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(command), file.Close()); err != nil {
		return err
	}
	return json.NewEncoder(t.Stdout).Encode(jobs.Staged{File: file.Name(), Dir: command.Dir, Head: head})
}

func (t Tool) talk(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var command stagedCommand
	if err := errors.Join(json.Unmarshal(text, &command), os.Remove(path)); err != nil {
		return err
	}
	if err := errors.Join(setEnvironment(slices.Concat(os.Environ(), command.Env)), changeDir(command.Dir)); err != nil {
		return err
	}
	return t.become(command.Argv)
}

func (t Tool) printChanges(ctx context.Context, dir, head string) error {
	found, err := worktree.Since(ctx, dir, head)
	changes := &servermodes.Changes{Branch: found.Branch, Uncommitted: found.Uncommitted}
	if err != nil {
		changes.Error = err.Error()
	}
	for _, commit := range found.Commits {
		changes.Commits = append(changes.Commits, servermodes.Commit(commit))
	}
	return json.NewEncoder(t.Stdout).Encode(receiptOf(changes))
}

func (t Tool) clearConversations(ctx context.Context, spec jobs.Spec) error {
	engine, request, err := t.engineFor(spec)
	if err != nil {
		return err
	}
	return engine.ClearConversations(ctx, request)
}
