package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type codex struct{}

func (codex) Check(turn Turn) error {
	if turn.Tools != nil {
		return errors.New("codex cannot limit its own tools; leave that option out, or use claude")
	}
	if turn.Resume == "" {
		return nil
	}
	// Given any other name, Codex silently starts a new session.
	if !regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(turn.Resume) {
		return fmt.Errorf("invalid session id: %q: codex's are UUIDs", turn.Resume)
	}
	return nil
}

// codexOptions are the arguments that apply with a terminal and without.
func codexOptions(turn Turn, scratch *Scratch) ([]string, error) {
	var args []string
	if turn.Model != "" {
		args = append(args, "--model", turn.Model)
	}
	if turn.Effort != "" {
		args = append(args, "-c", "model_reasoning_effort="+turn.Effort)
	}
	if turn.SystemPrompt != "" {
		path, err := scratch.write("system-prompt", turn.SystemPrompt)
		if err != nil {
			return nil, err
		}
		args = append(args, "-c", "model_instructions_file="+path)
	}
	return args, nil
}

func codexResume(turn Turn) []string {
	switch {
	case turn.Resume != "":
		return []string{"resume", turn.Resume}
	case turn.Continue:
		return []string{"resume", "--last"}
	}
	return nil
}

func (codex) Interactive(turn Turn, _ Place, scratch *Scratch) ([]string, error) {
	args, err := codexOptions(turn, scratch)
	if turn.AppendSystemPrompt != "" {
		quoted, _ := json.Marshal(turn.AppendSystemPrompt) // A string always encodes, and is TOML too.
		args = append(args, "-c", "developer_instructions="+string(quoted))
	}
	// A first prompt, or another command, starts a conversation of its own.
	turn.Continue = turn.Continue && (len(turn.ExtraArgs) == 0 || strings.HasPrefix(turn.ExtraArgs[0], "-"))
	return slices.Concat(args, codexResume(turn), turn.ExtraArgs), err
}

func (codex) IsUtility(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"doctor", "login", "logout", "mcp", "features", "-V", "--version", "-h", "--help"}, args[0])
}

func (codex) Launch(turn Turn, scratch *Scratch) (Launch, error) {
	options, err := codexOptions(turn, scratch)
	if err != nil {
		return Launch{}, err
	}
	args := slices.Concat([]string{"exec", "--json", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check"},
		options, turn.ExtraArgs, codexResume(turn))
	for i, image := range turn.Images {
		path, err := scratch.write(fmt.Sprintf("image-%d.%s", i, strings.TrimPrefix(http.DetectContentType(image), "image/")), string(image))
		if err != nil {
			return Launch{}, err
		}
		// As a separate word, the path would start a list that swallows the next argument.
		args = append(args, "--image="+path)
	}
	// These go with the prompt: a resumed session ignores developer_instructions,
	// and --output-schema takes only the provider's strict subset of schemas.
	added := Paragraphs(turn.AppendSystemPrompt, schemaInstruction(turn.Schema))
	if added != "" {
		added = "<instructions>\n" + added + "\n</instructions>"
	}
	return Launch{Args: append(args, "-"), Stdin: Paragraphs(added, turn.Prompt)}, nil
}

func (codex) NewParser() Parser { return &codexParser{} }

type codexParser struct {
	outcome Outcome
	words   narration
}

func (p *codexParser) Parse(line []byte) (kind, text string) {
	var record struct {
		Type     string                      `json:"type"`
		ThreadID string                      `json:"thread_id"`
		Usage    map[string]json.RawMessage  `json:"usage"`
		Item     struct{ Type, Text string } `json:"item"`
		Error    struct{ Message string }    `json:"error"`
	}
	// A field of another shape stays empty, and the rest are still read.
	_ = json.Unmarshal(line, &record)
	switch o := &p.outcome; record.Type {
	case "thread.started":
		o.SessionID = record.ThreadID
	case "item.completed":
		if record.Item.Type == "agent_message" {
			o.Text, text = strings.TrimSpace(record.Item.Text), p.words.whole(record.Item.Text)
		}
	case "turn.completed":
		o.Complete, o.Usage, o.UsageIsCumulative = true, record.Usage, record.Usage != nil
	case "turn.failed":
		o.Failure = cmp.Or(record.Error.Message, "the agent reported an error")
	}
	return record.Type, text
}

func (p *codexParser) Outcome(stderr string) Outcome {
	outcome := p.outcome
	outcome.UnknownSession = outcome.SessionID == "" && strings.Contains(stderr, "no rollout found")
	return outcome
}
