package openai

import "agentbox/servermodes"

const assistant = "assistant"

type stamp struct {
	ID      string `json:"id"`
	Created int64  `json:"created"`
	Model   string `json:"model"`
}

type completion struct {
	stamp
	Object  string   `json:"object"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage"`
	extensions
}

type choice struct {
	Index        int    `json:"index"`
	Message      reply  `json:"message"`
	FinishReason string `json:"finish_reason"`
}

type reply struct {
	Role string `json:"role"`
	// Content is null beside tool calls.
	Content   *string    `json:"content"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type usage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
}

// extensions appear only for a request with a schema or a branch.
type extensions struct {
	Attempts []servermodes.Attempt `json:"aicodebox_attempts,omitempty"`
	Changes  *servermodes.Changes  `json:"aicodebox_changes,omitempty"`
}

func textReply(text string) reply { return reply{Role: assistant, Content: &text} }

func (c *chat) completion(answer reply, result servermodes.Result) completion {
	return completion{
		stamp: c.stamp, Object: "chat.completion", Usage: usageOf(result), extensions: c.extensions(result),
		Choices: []choice{{Message: answer, FinishReason: finishReason(answer, result)}},
	}
}

func (c *chat) extensions(result servermodes.Result) extensions {
	added := extensions{Changes: result.Changes}
	if c.schema != nil {
		added.Attempts = result.Attempts
	}
	return added
}

func usageOf(result servermodes.Result) *usage {
	in, out := result.Usage.InputTokens(), result.Usage.OutputTokens()
	return &usage{Prompt: in, Completion: out, Total: in + out}
}

func finishReason(answer reply, result servermodes.Result) string {
	switch {
	case answer.ToolCalls != nil:
		return "tool_calls"
	case result.Truncated:
		return "length"
	}
	return "stop"
}
