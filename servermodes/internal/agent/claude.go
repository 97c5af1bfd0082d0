package agent

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// maxSchemaArgBytes is half of what the kernel allows in one argument.
const maxSchemaArgBytes = 64 << 10

type claude struct{}

func (claude) Check(Turn) error { return nil }

func (claude) Launch(turn Turn, scratch *Scratch) (Launch, error) {
	args := []string{
		"-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "bypassPermissions",
		"--include-partial-messages", "--forward-subagent-text", "--include-hook-events",
	}
	if fitsClaudeTool(turn.Schema) {
		args = append(args, "--json-schema", string(turn.Schema))
	} else {
		turn.AppendSystemPrompt = Paragraphs(turn.AppendSystemPrompt, schemaInstruction(turn.Schema))
	}
	if turn.Tools != nil {
		// --tools covers the built-in tools only, so those of MCP servers are left out too.
		args = append(args, "--tools", strings.Join(turn.Tools, ","), "--strict-mcp-config")
	}
	if len(turn.Images) > 0 {
		args = append(args, "--input-format", "stream-json")
		turn.Prompt = claudeMessage(turn.Prompt, turn.Images)
	}
	options, err := claudeOptions(turn, scratch)
	// IS_SANDBOX lets root skip the permission prompts too.
	return Launch{Args: append(args, options...), Env: []string{"IS_SANDBOX=1", "DISABLE_AUTOUPDATER=1"}, Stdin: turn.Prompt}, err
}

func (claude) Interactive(turn Turn, place Place, scratch *Scratch) ([]string, error) {
	chosen := slices.ContainsFunc(turn.ExtraArgs, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"-r", "--resume", "-c", "--continue", "--session-id"}, name)
	})
	turn.Continue = turn.Continue && !chosen && claudeCanContinue(place)
	return claudeOptions(turn, scratch)
}

func (claude) IsUtility(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"doctor", "auth", "mcp", "setup-token", "plugin", "-v", "--version", "-h", "--help"}, args[0])
}

// claudeOptions are the arguments that apply with a terminal and without.
func claudeOptions(turn Turn, scratch *Scratch) ([]string, error) {
	var args []string
	option := func(name, value string) {
		if value != "" {
			args = append(args, name, value)
		}
	}
	option("--model", turn.Model)
	option("--effort", turn.Effort)
	for _, prompt := range [][2]string{{"system-prompt", turn.SystemPrompt}, {"append-system-prompt", turn.AppendSystemPrompt}} {
		if name, text := prompt[0], prompt[1]; text != "" {
			path, err := scratch.write(name, text)
			if err != nil {
				return nil, err
			}
			option("--"+name+"-file", path)
		}
	}
	option("--resume", turn.Resume)
	if turn.Continue && turn.Resume == "" {
		args = append(args, "--continue")
	}
	if (turn.Continue || turn.Resume != "") && turn.SystemPrompt+turn.AppendSystemPrompt != "" {
		// Otherwise a conversation keeps its first system prompt.
		option("--system-prompt-snapshot", "off")
	}
	return append(args, turn.ExtraArgs...), nil
}

// claudeMessage is a prompt with images, as one line of stream-json input.
func claudeMessage(prompt string, images [][]byte) string {
	type object = map[string]any
	var content []object
	for _, image := range images {
		content = append(content, object{"type": "image", "source": object{"type": "base64", "media_type": http.DetectContentType(image), "data": image}})
	}
	content = append(content, object{"type": "text", "text": prompt})
	line, _ := json.Marshal(object{"type": "user", "message": object{"role": "user", "content": content}}) // Strings and bytes always encode.
	return string(line) + "\n"
}

// fitsClaudeTool reports whether Claude Code can make a tool's input of the schema.
func fitsClaudeTool(schema json.RawMessage) bool {
	var top struct {
		Type string `json:"type"`
	}
	return len(schema) <= maxSchemaArgBytes && json.Unmarshal(schema, &top) == nil && top.Type == "object"
}

func (claude) NewParser() Parser { return &claudeParser{} }

type claudeParser struct {
	outcome Outcome
	words   narration
}

type claudeRecord struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	// Parent is set in the records of a subagent.
	Parent string `json:"parent_tool_use_id"`
	Event  struct {
		Type  string      `json:"type"`
		Delta claudeBlock `json:"delta"`
	} `json:"event"`
	Message struct {
		Model   string        `json:"model"`
		Content []claudeBlock `json:"content"`
	} `json:"message"`

	Result     string                     `json:"result"`
	IsError    bool                       `json:"is_error"`
	Errors     []string                   `json:"errors"`
	StopReason string                     `json:"stop_reason"`
	Structured json.RawMessage            `json:"structured_output"`
	Usage      map[string]json.RawMessage `json:"usage"`
}

type claudeBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (p *claudeParser) Parse(line []byte) (kind, text string) {
	var record claudeRecord
	// A field of another shape stays empty, and the rest are still read.
	_ = json.Unmarshal(line, &record)
	if record.Parent != "" {
		return record.Type, ""
	}
	switch record.Type {
	case "system":
		if record.Subtype == "init" {
			p.outcome.SessionID = record.SessionID
		}
	case "stream_event":
		if record.Event.Type == "message_start" {
			p.words.restart()
		} else if record.Event.Delta.Type == "text_delta" {
			text = p.words.delta(record.Event.Delta.Text)
		}
	case "assistant":
		// Claude Code words its own errors as messages of this model.
		if record.Message.Model == "<synthetic>" {
			break
		}
		for _, block := range record.Message.Content {
			if block.Type == "text" {
				text += p.words.whole(block.Text)
				p.outcome.Text = block.Text
			}
		}
	case "result":
		p.finish(record)
		if !p.words.spoke && !record.IsError {
			text = p.words.whole(record.Result)
		}
	}
	return record.Type, text
}

func (p *claudeParser) finish(result claudeRecord) {
	o := &p.outcome
	o.Complete, o.Usage, o.Truncated = true, result.Usage, result.StopReason == "max_tokens"
	if result.IsError {
		o.Failure = cmp.Or(result.Result, strings.Join(result.Errors, "; "), result.Subtype, "the agent reported an error")
		return
	}
	o.SessionID, o.Text = cmp.Or(result.SessionID, o.SessionID), cmp.Or(result.Result, o.Text)
	if string(result.Structured) != "null" {
		o.Structured = result.Structured
	}
}

func (p *claudeParser) Outcome(stderr string) Outcome {
	outcome := p.outcome
	outcome.Text = strings.TrimSpace(outcome.Text)
	outcome.UnknownSession = outcome.SessionID == "" && strings.Contains(stderr+outcome.Failure, "No conversation found")
	return outcome
}
