package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"agentbox/internal/logins"
)

// Placeholder is what a guest holds in place of a credential. It has 20
// characters, which is how much of a key Claude Code lists once it is approved.
const Placeholder = "agentbox-placeholder"

// Launch is what points an agent at the gateway. The zero Launch changes
// nothing, and leaves the agent to log in by itself.
type Launch struct {
	// Args go before the user's own arguments.
	Args []string

	set   []string
	unset []string
}

// LoggedIn reports whether the host holds a login for the agent.
func (l Launch) LoggedIn() bool { return len(l.set) > 0 }

// Environ returns the agent's environment, given the wrapper's own.
func (l Launch) Environ(inherited []string) []string {
	kept := slices.DeleteFunc(slices.Clone(inherited), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(l.unset, name) || slices.ContainsFunc(l.set, func(s string) bool { return strings.HasPrefix(s, name+"=") })
	})
	return append(kept, l.set...)
}

// Prepare runs in the guest. It asks the gateway at address, a "host:port",
// whether the host holds a login for the agent.
func Prepare(ctx context.Context, address string, agent logins.Agent) (Launch, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	base := "http://" + address + "/" + string(agent)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/login", nil)
	if err != nil {
		return Launch{}, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return Launch{}, fmt.Errorf("ask the host for a login: %w", err)
	}
	defer response.Body.Close()
	var answer struct {
		loginStatus
		apiError
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 4<<10)).Decode(&answer); err != nil {
		return Launch{}, fmt.Errorf("read the host's answer about a login: %w", err)
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return Launch{}, nil
	case response.StatusCode != http.StatusOK:
		return Launch{}, fmt.Errorf("ask the host for a login: %s", strings.TrimPrefix(answer.Error.Message, "agentbox: "))
	case agent == logins.Codex:
		return launchCodex(base), nil
	}
	return launchClaude(base, answer.Kind), nil
}

func launchClaude(base string, kind logins.Kind) Launch {
	variable := "ANTHROPIC_API_KEY"
	if kind == logins.SubscriptionToken {
		variable = "CLAUDE_CODE_OAUTH_TOKEN"
	}
	return Launch{
		set:   []string{"ANTHROPIC_BASE_URL=" + base, variable + "=" + Placeholder, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		unset: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
	}
}

// launchCodex defines a provider, since the built-in one asks for a sign-in and
// tries a WebSocket first.
func launchCodex(base string) Launch {
	const variable = "AGENTBOX_GATEWAY_KEY"
	return Launch{
		Args: []string{
			"-c", `model_provider="agentbox"`,
			"-c", fmt.Sprintf(`model_providers.agentbox={name="agentbox",base_url=%q,env_key=%q,wire_api="responses"}`, base, variable),
		},
		set: []string{variable + "=" + Placeholder},
	}
}
