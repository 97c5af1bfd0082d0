package servermodes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"agentbox/servermodes/internal/agent"
)

// Interactive returns the folder and the command line for talking to the agent
// on a terminal. The request needs no prompt. The session takes no lock, and
// continues the workspace's newest conversation that was held on a terminal.
func (e *Engine) Interactive(ctx context.Context, request Request) (dir string, argv []string, err error) {
	if len(request.Schema) > 0 || request.Tools != nil || len(request.Images) > 0 || request.Timeout != 0 {
		return "", nil, errorf(BadOption, "an interactive session takes no schema, tool list, image or timeout")
	}
	request.Prompt, request.Caller = "none", ""
	j, err := e.plan(request)
	if err != nil {
		return "", nil, err
	}
	if dir, err = e.MakeWorkspace(ctx, request); err != nil {
		return "", nil, err
	}
	if j.adapter.IsUtility(request.ExtraArgs) {
		return dir, slices.Concat(j.command(), request.ExtraArgs), nil
	}
	turn, err := j.instructedTurn()
	if err != nil {
		return "", nil, err
	}
	// The files stay, since the agent reads them after this process has gone.
	args, err := j.adapter.Interactive(turn, agent.Place{Dir: dir, Env: e.config.Env}, new(agent.Scratch))
	return dir, slices.Concat(j.command(), args), err
}

// ClearConversations deletes every conversation that the request's agent has had
// in its workspace, whoever the caller was.
func (e *Engine) ClearConversations(ctx context.Context, request Request) error {
	name := cmp.Or(request.Agent, e.config.Agent)
	adapter, err := agent.Named(name)
	if err != nil {
		return errorf(BadOption, "%v", err)
	}
	workspace, err := e.takeWorkspace(ctx, request)
	if err != nil {
		return err
	}
	defer workspace.release()
	if err := os.Remove(e.sessionFile(name, workspace.dir, request.Caller)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return adapter.Clear(agent.Place{Dir: workspace.dir, Env: e.config.Env})
}
