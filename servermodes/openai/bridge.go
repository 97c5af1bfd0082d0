package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentbox/servermodes/internal/schema"
)

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
	} `json:"function"`
}

type toolCall struct {
	// Index is set in a stream.
	Index    *int         `json:"index,omitempty"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function functionCall `json:"function"`
}

type functionCall struct {
	Name      string    `json:"name"`
	Arguments arguments `json:"arguments"`
}

// arguments is JSON text. It is read from a string that holds it, or as it stands.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = arguments(data)
	}
	return nil
}

// bridge has the agent act as a model that calls the client's functions.
type bridge struct {
	tools []tool
	// parameters has every function, with nil for one that declares none.
	parameters map[string]*schema.Schema
	required   bool
	// only is the function that the client chose, if it did.
	only   string
	single bool
	// final is what an answer that calls nothing must match, if anything.
	final *answerSchema
}

// newBridge returns nil for a request that offers no tools.
func newBridge(request *chatRequest, final *answerSchema) (*bridge, error) {
	// A choice of any other shape means "auto".
	var mode string
	var named tool
	_ = json.Unmarshal(request.ToolChoice, &mode)
	_ = json.Unmarshal(request.ToolChoice, &named)
	if len(request.Tools) == 0 || mode == "none" {
		return nil, nil
	}
	b := &bridge{
		tools: request.Tools, parameters: map[string]*schema.Schema{}, final: final,
		only: named.Function.Name, required: mode == "required" || named.Function.Name != "",
		single: request.ParallelToolCalls != nil && !*request.ParallelToolCalls,
	}
	for i, tool := range request.Tools {
		if err := b.add(tool); err != nil {
			return nil, badRequest("tools[%d]: %v", i, err)
		}
	}
	if _, known := b.parameters[b.only]; b.only != "" && !known {
		return nil, badRequest("tool_choice names '%s', which is not in tools", b.only)
	}
	return b, nil
}

func (b *bridge) add(tool tool) (err error) {
	function := tool.Function
	if function.Name == "" {
		return errors.New("only a function with a name is supported")
	}
	if _, taken := b.parameters[function.Name]; taken {
		return fmt.Errorf("'%s' is declared twice", function.Name)
	}
	b.parameters[function.Name] = nil
	if len(function.Parameters) > 0 && string(function.Parameters) != "null" {
		b.parameters[function.Name], err = schema.Compile(function.Parameters)
	}
	return err
}

const callFormat = `{"tool_calls":[{"name":"...","arguments":{...}}]}`

func (b *bridge) instructions() string {
	lines := []string{"The user's program can run these functions for you:"}
	for _, tool := range b.tools {
		described, _ := json.Marshal(tool.Function) // It was decoded from JSON.
		lines = append(lines, string(described))
	}
	lines = append(lines, "", "To call them, make your whole reply this JSON and stop. The results come in a later turn; never make them up.", callFormat)
	if b.single {
		lines = append(lines, "Call at most one function in a reply.")
	}
	switch {
	case b.only != "":
		lines = append(lines, fmt.Sprintf("This reply must call %s and no other function.", b.only))
	case b.required:
		lines = append(lines, "This reply must call a function.")
	case b.final != nil:
		lines = append(lines, "When you need no function, reply with only a JSON value that matches this JSON Schema:", string(b.final.document))
	default:
		lines = append(lines, "When you need no function, answer in the ordinary way.")
	}
	return strings.Join(lines, "\n")
}

// read turns the agent's answer into a reply, or says what the agent must correct.
func (b *bridge) read(answer string) (reply, error) {
	calls := findCalls(answer)
	switch {
	case len(calls) > 0:
		return b.callReply(calls)
	case b.required:
		return reply{}, fmt.Errorf("a function call is required, in the form %s", callFormat)
	case strings.HasPrefix(answer, `{"tool_calls"`) && !json.Valid([]byte(answer)):
		return reply{}, errors.New("the function call is not valid JSON")
	case b.final != nil:
		value, err := b.final.compiled.Match(answer)
		return textReply(string(value)), err
	}
	return textReply(answer), nil
}

func findCalls(answer string) []functionCall {
	for _, candidate := range schema.Candidates(answer) {
		var wanted struct {
			Calls []struct {
				functionCall
				// Models also fall into the shape of OpenAI's own replies.
				Nested *functionCall `json:"function"`
			} `json:"tool_calls"`
		}
		// An entry of another shape has no name.
		_ = json.Unmarshal(candidate, &wanted)
		var calls []functionCall
		for _, entry := range wanted.Calls {
			if entry.Name != "" {
				calls = append(calls, entry.functionCall)
			} else if entry.Nested != nil && entry.Nested.Name != "" {
				calls = append(calls, *entry.Nested)
			}
		}
		if calls != nil {
			return calls
		}
	}
	return nil
}

func (b *bridge) callReply(calls []functionCall) (reply, error) {
	if b.single && len(calls) > 1 {
		return reply{}, errors.New("only one function may be called at a time")
	}
	answer := reply{Role: assistant}
	for _, call := range calls {
		if call.Arguments == "" {
			call.Arguments = "{}"
		}
		if err := b.check(call); err != nil {
			return reply{}, err
		}
		answer.ToolCalls = append(answer.ToolCalls, toolCall{ID: "call_" + randomHex(24), Type: "function", Function: call})
	}
	return answer, nil
}

func (b *bridge) check(call functionCall) error {
	parameters, known := b.parameters[call.Name]
	given := json.RawMessage(call.Arguments)
	switch {
	case !known:
		return fmt.Errorf("there is no function %q; there are: %s", call.Name, strings.Join(slices.Sorted(maps.Keys(b.parameters)), ", "))
	case b.only != "" && call.Name != b.only:
		return fmt.Errorf("only %s may be called", b.only)
	case !isObject(given) || !json.Valid(given):
		return fmt.Errorf("the arguments of %s must be a JSON object", call.Name)
	case parameters == nil:
		return nil
	}
	if err := parameters.Validate(given); err != nil {
		return fmt.Errorf("the arguments of %s do not match its parameters: %w", call.Name, err)
	}
	return nil
}
