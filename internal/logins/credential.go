// Package logins keeps the agents' credentials on the host.
package logins

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/allowlist"
)

// Agent is a coding agent that can be logged in.
type Agent string

// The agents.
const (
	Claude Agent = "claude"
	Codex  Agent = "codex"
)

// ParseAgent reads an agent's name as a user types it.
func ParseAgent(name string) (Agent, error) {
	agent := Agent(strings.ToLower(name))
	if agent != Claude && agent != Codex {
		// The name is not repeated: it may be a key, typed in the wrong place.
		return "", errors.New("the agent is claude or codex")
	}
	return agent, nil
}

// Hosts are the provider's hosts, which the agent needs only to log in by itself.
func (a Agent) Hosts() []allowlist.Rule {
	names := []string{"api.anthropic.com", "claude.ai", "platform.claude.com"}
	if a == Codex {
		names = []string{"api.openai.com", "auth.openai.com", "chatgpt.com"}
	}
	rules := make([]allowlist.Rule, len(names))
	for i, name := range names {
		rules[i], _ = allowlist.Parse(name)
	}
	return rules
}

// Kind says how a credential is presented to its provider.
type Kind string

// The kinds. A subscription token comes from `claude setup-token`.
const (
	APIKey            Kind = "api_key"
	SubscriptionToken Kind = "subscription_token"
)

const (
	anthropicPrefix    = "sk-ant-"
	subscriptionPrefix = "sk-ant-oat"
	minSecret          = 8
	maxInput           = 8 << 10
)

var (
	assignmentPattern = regexp.MustCompile(`^(?:export\s+)?[A-Z_]+_(?:KEY|TOKEN)\s*=\s*`)
	secretPattern     = regexp.MustCompile(`^[!-~]+$`)
)

// Credential is a key or a token. Printing or encoding it does not show it.
type Credential struct {
	// fmt prints a function as an address, even in an unexported field.
	secret func() string
}

func newCredential(secret string) Credential {
	return Credential{secret: func() string { return secret }}
}

// Reveal returns the secret itself, for a request's header or a program's stdin.
func (c Credential) Reveal() string {
	if c.secret == nil {
		return ""
	}
	return c.secret()
}

// Kind tells a subscription token from an API key.
func (c Credential) Kind() Kind {
	if strings.HasPrefix(c.Reveal(), subscriptionPrefix) {
		return SubscriptionToken
	}
	return APIKey
}

// Read takes a credential as it is pasted or piped: alone, quoted, or as a line
// of an env file. Its errors never repeat the input.
func Read(agent Agent, input io.Reader) (Credential, error) {
	decoded := transform.NewReader(input, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxInput+1))
	if err != nil {
		return Credential{}, fmt.Errorf("read the credential: %w", err)
	}
	if len(text) > maxInput {
		return Credential{}, fmt.Errorf("the input is over %d KiB; give only the key", maxInput>>10)
	}
	secret := strings.Trim(assignmentPattern.ReplaceAllString(strings.TrimSpace(string(text)), ""), `"'`)
	if err := checkSecret(agent, secret); err != nil {
		return Credential{}, err
	}
	return newCredential(secret), nil
}

func checkSecret(agent Agent, secret string) error {
	switch {
	case secret == "":
		return errors.New("no credential was given")
	case strings.HasPrefix(secret, "{"):
		return errors.New("this is a login file, and those are never copied; give a key, or log in inside the sandbox")
	case strings.ContainsAny(secret, " \t\r\n"):
		return errors.New("the input has spaces or several lines; give only the key, on one line")
	case strings.Contains(secret, "..."), strings.Contains(secret, "***"), strings.Contains(secret, "…"):
		return errors.New("this is a shortened display of a key; a provider shows the whole key only when it is made")
	case !secretPattern.MatchString(secret):
		return errors.New("the input has invisible or non-ASCII characters, which no key has; copy it again")
	case len(secret) < minSecret:
		return fmt.Errorf("the input is under %d characters, which is too short for a key", minSecret)
	case agent == Codex && strings.HasPrefix(secret, anthropicPrefix):
		return errors.New("this is an Anthropic credential; store it with: agentbox login claude")
	case agent == Claude && (strings.HasPrefix(secret, "sk-proj-") || strings.HasPrefix(secret, "sk-svcacct-")):
		return errors.New("this is an OpenAI key; store it with: agentbox login codex")
	}
	return nil
}
