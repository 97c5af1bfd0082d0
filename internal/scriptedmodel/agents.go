package scriptedmodel

import (
	"fmt"
	"slices"

	"agentbox/internal/guestconf"
)

// Key is the made-up API key that the agents send.
const Key = "made-up-key-for-the-scripted-model"

// Agent is a wrapper, pointed at a Model.
type Agent struct {
	Wrapper string
	Env     []string
	// Args go before the prompt, and after Headless if it is used.
	Args []string
	// Headless has the agent take one prompt, print the answer and exit.
	Headless string
}

// Claude points claude-agent at the Model that the agent reaches at baseURL.
func Claude(baseURL string) Agent {
	return Agent{Wrapper: guestconf.ClaudeAgent, Headless: "--print", Env: []string{
		"ANTHROPIC_BASE_URL=" + baseURL, "ANTHROPIC_API_KEY=" + Key,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_MAX_RETRIES=0",
	}}
}

// Codex points codex-agent at the Model that the agent reaches at baseURL.
func Codex(baseURL string) Agent {
	provider := fmt.Sprintf(`{name="scripted", base_url=%q, env_key="OPENAI_API_KEY", wire_api="responses", `+
		`request_max_retries=0, stream_max_retries=0}`, baseURL+"/v1")
	return Agent{Wrapper: guestconf.CodexAgent, Headless: "exec", Env: []string{"OPENAI_API_KEY=" + Key}, Args: []string{
		"-c", "model_provider=scripted", "-c", "model_providers.scripted=" + provider, "-c", "analytics.enabled=false",
		"--disable", "plugins", "--disable", "unbounded_connection_retries",
	}}
}

// Prompt is the whole command line of one headless turn. Give it an empty standard input.
func (a Agent) Prompt(prompt string) []string {
	return slices.Concat([]string{"env"}, a.Env, []string{a.Wrapper, a.Headless}, a.Args, []string{"--", prompt})
}

// Interactive is the whole command line of a session on a terminal.
func (a Agent) Interactive() []string {
	return slices.Concat([]string{"env"}, a.Env, []string{a.Wrapper}, a.Args)
}
