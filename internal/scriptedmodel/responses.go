package scriptedmodel

import (
	"net/http"
	"slices"
)

// responsesRequest is a request of OpenAI's Responses API.
type responsesRequest struct {
	Input []struct {
		Type   string  `json:"type"`
		Role   string  `json:"role"`
		Output content `json:"output"`
	} `json:"input"`
}

func (r *responsesRequest) commandOutput() (string, bool) {
	for _, item := range slices.Backward(r.Input) {
		if item.Role == "assistant" {
			break
		}
		if item.Type == "function_call_output" {
			return item.Output.String(), true
		}
	}
	return "", false
}

func (r *responsesRequest) reply(w http.ResponseWriter, id string, script Script) {
	item := fields{
		"type": "message", "id": "msg_" + id, "role": "assistant",
		"content": []fields{{"type": "output_text", "text": script.Answer}},
	}
	if script.Command != "" {
		// The longest wait that Codex allows, since an emulated guest is slow.
		arguments := fields{"cmd": script.Command, "yield_time_ms": 30_000}
		item = fields{"type": "function_call", "call_id": "call_" + id, "name": "exec_command", "arguments": arguments.String()}
	}
	stream(w,
		fields{"type": "response.created", "response": fields{"id": "resp_" + id}},
		fields{"type": "response.output_item.done", "output_index": 0, "item": item},
		fields{"type": "response.completed", "response": fields{
			"id": "resp_" + id, "usage": fields{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
		}},
	)
}
