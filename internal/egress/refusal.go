package egress

import (
	"fmt"

	"github.com/kballard/go-shellquote"

	"agentbox/allowlist"
	"agentbox/internal/safetext"
)

// Reason says why a connection was blocked. Its values are stored in the log.
type Reason string

// The reasons. Only the first two are mended by a rule.
const (
	NotAllowed      Reason = "not_allowed"
	PrivateAddress  Reason = "private_address"
	ReservedAddress Reason = "reserved_address"
	HostAddress     Reason = "host_address"
	NameMismatch    Reason = "name_mismatch"
	NotTLS          Reason = "not_tls"
	InvalidTarget   Reason = "invalid_target"
	UnreadableRules Reason = "unreadable_rules"
)

// Describe is the reason in words.
func (r Reason) Describe() string {
	switch r {
	case NotAllowed:
		return "not on the allowlist"
	case PrivateAddress:
		return "on a private network"
	case ReservedAddress:
		return "a loopback, link-local or reserved address"
	case HostAddress:
		return "an address of the host machine; its services are allowed as localhost:PORT"
	case NameMismatch:
		return "the tunnel named another server, or none"
	case NotTLS:
		return "the tunnel did not start with a TLS handshake"
	case InvalidTarget:
		return "not a valid host and port"
	case UnreadableRules:
		return "the allowlist cannot be read; `agentbox allowlist` on the host says why"
	}
	return safetext.Line(string(r))
}

// Refusal is a blocked target, and the rule that would let it through.
type Refusal struct {
	// Host is "host:port", and is safe to print.
	Host   string `json:"host"`
	Reason Reason `json:"reason,omitempty"`
	// Rule is zero if no rule would help.
	Rule    allowlist.Rule `json:"rule,omitzero"`
	Private bool           `json:"private,omitempty"`
}

// Command is the `agentbox allow` that lifts the block, or "" if none does.
func (r Refusal) Command() string {
	if r.Rule == (allowlist.Rule{}) {
		return ""
	}
	command := shellquote.Join("agentbox", "allow", r.Rule.String())
	if r.Private {
		command += " --private"
	}
	return command
}

// blockedError tells a decision of the proxy from a failure of the network.
type blockedError struct{ Refusal }

func (e *blockedError) Error() string {
	return fmt.Sprintf("%s: %s", e.Host, e.Reason.Describe())
}

func blocked(target allowlist.Target, reason Reason) *blockedError {
	return &blockedError{Refusal{Host: target.String(), Reason: reason}}
}

// blockedUntilAllowed names the narrowest rule that opens target.
func blockedUntilAllowed(target allowlist.Target, reason Reason, private bool) *blockedError {
	rule, err := allowlist.Parse(target.String())
	if err != nil {
		return blocked(target, ReservedAddress)
	}
	return &blockedError{Refusal{Host: target.String(), Reason: reason, Rule: rule, Private: private}}
}

func blockedAsInvalid(text string) *blockedError {
	const shown = 80
	text = text[:min(len(text), shown)]
	return &blockedError{Refusal{Host: safetext.Line(text), Reason: InvalidTarget}}
}
