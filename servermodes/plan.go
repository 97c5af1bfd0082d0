package servermodes

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/schema"
)

// maxArgBytes keeps a request's words well inside the kernel's limits.
const maxArgBytes = 64 << 10

// plan refuses all that can be refused before an agent is paid for.
func (e *Engine) plan(request Request) (*job, error) {
	if strings.TrimSpace(request.Prompt) == "" {
		return nil, errorf(BadOption, "the prompt is empty")
	}
	if len(request.Prompt)+len(request.SystemPrompt)+len(request.AppendSystemPrompt)+len(request.Schema) > MaxPromptBytes {
		return nil, errorf(TooLarge, "the prompts are larger than %d MiB; put the input in a file and name it", MaxPromptBytes>>20)
	}
	request.Agent = cmp.Or(request.Agent, e.config.Agent)
	request.Timeout = cmp.Or(request.Timeout, e.config.Timeout)
	j := &job{Request: request, engine: e}
	var err error
	if j.adapter, err = agent.Named(request.Agent); err != nil {
		return nil, errorf(BadOption, "%v", err)
	}
	if j.Effort, err = agent.Effort(request.Effort); err != nil {
		return nil, errorf(BadOption, "%v", err)
	}
	if err := e.checkWords(request); err != nil {
		return nil, err
	}
	if len(request.Schema) > 0 {
		if j.schema, err = schema.Compile(request.Schema); err != nil {
			return nil, errorf(BadOption, "%v", err)
		}
	}
	if err := j.adapter.Check(j.firstTurn()); err != nil {
		return nil, errorf(BadOption, "%v", err)
	}
	return j, nil
}

// checkWords judges the values that go on the agent's command line.
func (e *Engine) checkWords(request Request) error {
	all := strings.Join(slices.Concat(request.ExtraArgs, request.Tools, []string{request.Model, request.Resume}), " ")
	if len(all) > maxArgBytes {
		return errorf(TooLarge, "the agent's arguments are larger than %d KiB", maxArgBytes>>10)
	}
	if strings.ContainsRune(all, 0) {
		return errorf(BadOption, "an argument for the agent holds a NUL character")
	}
	if !isWord(request.Model) {
		return errorf(BadOption, "invalid model: %q", request.Model)
	}
	if !isWord(request.Resume) {
		return errorf(BadOption, "invalid session id: %q", request.Resume)
	}
	for _, tool := range request.Tools {
		if tool == "" || strings.HasPrefix(tool, "-") {
			return errorf(BadOption, "invalid tool name: %q", tool)
		}
	}
	return e.checkExtraArgs(request.ExtraArgs)
}

func isWord(value string) bool {
	return !strings.HasPrefix(value, "-") && !strings.ContainsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

func (e *Engine) checkExtraArgs(args []string) error {
	allowed := e.config.AllowedArgs
	if allowed == nil {
		allowed = []string{
			"--max-turns", "--max-budget-usd", "--fallback-model", "--allowedTools", "--allowed-tools",
			"--disallowedTools", "--disallowed-tools", "--fork-session", "--verbose",
		}
	}
	if slices.Contains(allowed, "*") {
		return nil
	}
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if (i == 0 || strings.HasPrefix(arg, "-")) && !slices.Contains(allowed, name) {
			return errorf(BadOption, "extra argument %q is not allowed; this server allows: %s", name, cmp.Or(strings.Join(allowed, ", "), "none"))
		}
	}
	return nil
}
