package mcp

import (
	"bytes"
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/servermodes"
)

const promptSchema = `{
	"type": "object",
	"required": ["prompt"],
	"properties": {
		"prompt": {"type": "string", "description": "The task. Put a large input in a file and name the file."},
		"workspace": {"type": "string", "default": "", "description": "A folder under the root to work in, made on demand. One run at a time can use it."},
		"branch": {"type": "string", "default": "", "description": "A Git branch to work on in its own worktree, in parallel with other runs. The result lists the commits."},
		"model": {"type": "string", "default": "", "description": "A model's name or alias."},
		"system_prompt": {"type": "string", "default": "", "description": "Replaces the agent's system prompt."},
		"append_system_prompt": {"type": "string", "default": "", "description": "Is added to the system prompt."},
		"no_continue": {"type": "boolean", "default": true, "description": "False goes on with the last conversation that this tool had in the workspace."},
		"resume": {"type": "string", "default": "", "description": "The id of an agent session to go on with."},
		"thinking": {"type": "string", "default": "", "description": "The effort: off, minimal, low, medium, high, xhigh or max."},
		"json_schema": {"anyOf": [{"type": "object"}, {"type": "null"}], "description": "A JSON Schema that the answer must match."}
	}
}`

type promptInput struct {
	Prompt             string          `json:"prompt"`
	Workspace          string          `json:"workspace"`
	Branch             string          `json:"branch"`
	Model              string          `json:"model"`
	SystemPrompt       string          `json:"system_prompt"`
	AppendSystemPrompt string          `json:"append_system_prompt"`
	NoContinue         bool            `json:"no_continue"`
	Resume             string          `json:"resume"`
	Thinking           string          `json:"thinking"`
	Schema             json.RawMessage `json:"json_schema"`
}

func (in promptInput) request() servermodes.Request {
	request := servermodes.Request{
		Prompt: in.Prompt, Workspace: in.Workspace, Branch: in.Branch, Model: in.Model, Effort: in.Thinking,
		SystemPrompt: in.SystemPrompt, AppendSystemPrompt: in.AppendSystemPrompt,
		Continue: !in.NoContinue, Resume: in.Resume, Caller: "mcp",
	}
	if bytes.HasPrefix(in.Schema, []byte("{")) {
		request.Schema = in.Schema
	}
	return request
}

func (h *handler) addPromptTool(server *sdk.Server) {
	sdk.AddTool(server, &sdk.Tool{
		Name:        "run_prompt",
		Description: "Give a task to a coding agent, which can edit files and run commands in the workspace, and return its answer.",
		InputSchema: json.RawMessage(promptSchema),
	}, h.runPrompt)
}

func (h *handler) runPrompt(ctx context.Context, call *sdk.CallToolRequest, in promptInput) (*sdk.CallToolResult, promptOutput, error) {
	ctx, cancel := h.exchanges.Bind(ctx, call.Extra.Header)
	defer cancel()
	request := in.request()
	progress := startProgress(ctx, call, h.heartbeat)
	request.OnEvent = progress.observe
	result, err := h.engine.Run(ctx, request)
	progress.stop()

	out := promptOutput{Result: result.Text, Changes: result.Changes}
	switch {
	case err != nil:
		out.Result = "Error executing tool run_prompt: " + explain(err)
	case request.Schema != nil:
		out.Result = string(result.JSON)
	}
	answer := textResult(out.Result)
	answer.IsError = err != nil
	if result.Changes != nil {
		answer.Content = append(answer.Content, &sdk.TextContent{Text: jsonText(result.Changes)})
	}
	if result.SessionID != "" {
		answer.Meta = sdk.Meta{"sessionId": result.SessionID}
	}
	return answer, out, nil
}

func explain(err error) string {
	if servermodes.KindOf(err) == servermodes.Rejected {
		return "agent output did not match json_schema: " + err.Error()
	}
	return err.Error()
}
