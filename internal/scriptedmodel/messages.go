package scriptedmodel

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// messagesRequest is a request of Anthropic's Messages API.
type messagesRequest struct {
	Model    string `json:"model"`
	Stream   bool   `json:"stream"`
	Tools    []tool `json:"tools"`
	Messages []struct {
		Role    string  `json:"role"`
		Content content `json:"content"`
	} `json:"messages"`
}

type tool struct {
	Name string `json:"name"`
}

func (r *messagesRequest) commandOutput() (string, bool) {
	for _, message := range slices.Backward(r.Messages) {
		if message.Role == "assistant" {
			break
		}
		for _, part := range message.Content {
			if part.Type == "tool_result" {
				return part.Content.String(), true
			}
		}
	}
	return "", false
}

func (r *messagesRequest) reply(w http.ResponseWriter, id string, script Script) {
	whole := fields{"type": "text", "text": script.Answer}
	opening := fields{"type": "text", "text": ""}
	delta := fields{"type": "text_delta", "text": script.Answer}
	stopReason := "end_turn"
	var name, input string
	if script.Tool != nil {
		output, _ := r.commandOutput()
		name, input = script.Tool(output)
	} else if script.Command != "" {
		name, input = "Bash", fields{"command": script.Command}.String()
	}
	// A side request, such as one for a session's title, offers no tool.
	if slices.Contains(r.Tools, tool{name}) {
		whole = fields{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": json.RawMessage(input)}
		opening = maps.Clone(whole)
		opening["input"] = fields{}
		delta = fields{"type": "input_json_delta", "partial_json": input}
		stopReason = "tool_use"
	}
	usage := fields{"input_tokens": 1, "output_tokens": 1}
	message := fields{"type": "message", "id": "msg_" + id, "role": "assistant", "model": r.Model, "content": []fields{}, "usage": usage}
	if !r.Stream {
		message["content"], message["stop_reason"] = []fields{whole}, stopReason
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, message)
		return
	}
	stream(w,
		fields{"type": "message_start", "message": message},
		fields{"type": "content_block_start", "index": 0, "content_block": opening},
		fields{"type": "content_block_delta", "index": 0, "delta": delta},
		fields{"type": "content_block_stop", "index": 0},
		fields{"type": "message_delta", "delta": fields{"stop_reason": stopReason}, "usage": usage},
		fields{"type": "message_stop"},
	)
}
