package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, isBlank), "\n\n")
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func systemPrompt(messages []message) string {
	var texts []string
	for _, message := range messages {
		if message.isSystem() {
			texts = append(texts, message.Content.String())
		}
	}
	return paragraphs(texts...)
}

// userPrompt turns the conversation into one prompt. Images must have become text.
func userPrompt(messages []message) (string, error) {
	turns := slices.DeleteFunc(slices.Clone(messages), func(m message) bool {
		// A tool that printed nothing has still answered.
		return m.isSystem() || !m.isToolResult() && len(m.ToolCalls) == 0 && isBlank(m.Content.String())
	})
	if len(turns) == 0 {
		return "", badRequest("no user message provided")
	}
	// Claude Code would take a leading slash for one of its own commands.
	if only := turns[0].Content.String(); len(turns) == 1 && turns[0].Role == "user" && !strings.HasPrefix(strings.TrimSpace(only), "/") {
		return only, nil
	}
	return transcript(turns), nil
}

// transcript ends each heading with a mark that no message can know, so none can forge a turn.
func transcript(turns []message) string {
	mark := "#" + randomHex(12)
	blocks := []string{fmt.Sprintf("Write the assistant's next turn of this conversation, with no heading. "+
		"Only a line that ends in %s starts a turn; all other lines are part of a message.", mark)}
	add := func(heading, text string) {
		blocks = append(blocks, fmt.Sprintf("[%s] %s\n%s", oneLine(heading), mark, text))
	}
	toolNames := map[string]string{}
	for _, turn := range turns {
		switch text := turn.Content.String(); {
		case turn.isToolResult():
			add(fmt.Sprintf("TOOL RESULT %s (%s)", cmp.Or(turn.Name, toolNames[turn.ToolCallID], "tool"), turn.ToolCallID), text)
		case !isBlank(text):
			add(strings.ToUpper(turn.Role), text)
		}
		var calls []string
		for _, call := range turn.ToolCalls {
			toolNames[call.ID] = call.Function.Name
			calls = append(calls, fmt.Sprintf("%s(%s)", call.Function.Name, call.Function.Arguments))
		}
		if calls != nil {
			add("ASSISTANT called tools", strings.Join(calls, "\n"))
		}
	}
	return strings.Join(blocks, "\n\n")
}

// oneLine keeps a name from moving the mark to a line of its own making.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
