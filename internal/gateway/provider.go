package gateway

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"agentbox/internal/logins"
)

// provider lists what may pass. Whatever else a guest sends could pick another
// account, route or method, so it is dropped.
type provider struct {
	agent      logins.Agent
	base       *url.URL
	routes     []string // a method, and a path under base
	parameters []string
	headers    []string // patterns, in lower case
}

func commonHeaders() []string {
	return []string{"accept", "content-type", "content-encoding", "user-agent", "x-stainless-*", "x-client-request-id"}
}

func anthropic(base *url.URL) provider {
	return provider{
		agent:      logins.Claude,
		base:       base,
		routes:     []string{"POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models"},
		parameters: []string{"beta", "limit", "after_id", "before_id"},
		headers: append(commonHeaders(),
			"anthropic-version", "anthropic-beta", "anthropic-dangerous-direct-browser-access", "x-app", "x-claude-code-*"),
	}
}

func openAI(base *url.URL) provider {
	return provider{
		agent:      logins.Codex,
		base:       base,
		routes:     []string{"POST /responses", "POST /responses/compact", "GET /models"},
		parameters: []string{"client_version"},
		headers: append(commonHeaders(),
			"openai-beta", "originator", "version", "session-id", "thread-id", "x-codex-*", "x-openai-subagent", "x-openai-internal-codex-*"),
	}
}

func (p provider) url(route string, query url.Values) *url.URL {
	kept := url.Values{}
	for _, name := range p.parameters {
		kept[name] = query[name]
	}
	return &url.URL{Scheme: p.base.Scheme, Host: p.base.Host, Path: p.base.Path + route, RawQuery: kept.Encode()}
}

func (p provider) header(sent http.Header, credential logins.Credential) http.Header {
	kept := http.Header{}
	for name, values := range sent {
		if slices.ContainsFunc(p.headers, func(pattern string) bool {
			matched, _ := path.Match(pattern, strings.ToLower(name))
			return matched
		}) {
			kept[name] = values
		}
	}
	if p.agent == logins.Claude && credential.Kind() == logins.APIKey {
		kept.Set("X-Api-Key", credential.Reveal())
	} else {
		kept.Set("Authorization", "Bearer "+credential.Reveal())
	}
	// The agent may have started under a login of the other kind.
	const subscriptionBeta = "oauth-2025-04-20"
	if betas := kept.Values("Anthropic-Beta"); credential.Kind() == logins.SubscriptionToken && !strings.Contains(strings.Join(betas, ","), subscriptionBeta) {
		kept.Set("Anthropic-Beta", strings.Join(append(betas, subscriptionBeta), ","))
	}
	return kept
}
