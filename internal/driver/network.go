package driver

import (
	"context"
	"time"

	"agentbox/allowlist"
)

// Network is one machine's way out. No method reaches beyond the named machine,
// and each works whether or not it runs.
type Network interface {
	// Rules returns every rule that bears on the machine. What none allows is denied.
	Rules(ctx context.Context, name string) ([]Rule, error)
	// Allow takes effect at once. Private lets the rule reach private networks.
	Allow(ctx context.Context, name string, rule allowlist.Rule, private bool) error
	// Revoke removes the machine's own allow rule, if it has that one.
	Revoke(ctx context.Context, name string, rule allowlist.Rule) (Revocation, error)
	// Denials sums up what was blocked after since, the latest first.
	Denials(ctx context.Context, name string, since time.Time) ([]Denial, error)
	// Reached lists the hosts that were connected to after since, by name.
	Reached(ctx context.Context, name string, since time.Time) ([]string, error)
}

// Rule is a network rule as its backend spells it.
type Rule struct {
	Pattern  string   `json:"rule"`
	Decision Decision `json:"decision"`
	// Source is where it comes from: default, user, kit, global or organization.
	Source  string `json:"source"`
	Private bool   `json:"private"`
}

// Decision is what a Rule does with the hosts that it matches.
type Decision string

// A deny outranks every allow.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
)

// Revocation is how things stand after Revoke.
type Revocation struct {
	Removed bool
	// StillAllowedBy lists the rules that let some of the same hosts through.
	StillAllowedBy []Rule
	// Override is a command that blocks them all the same, if the backend has one.
	Override string
}

// Denial sums up the blocked connections to one host.
type Denial struct {
	Host   string    `json:"host"`
	Count  int       `json:"count"`
	First  time.Time `json:"first_seen"`
	Last   time.Time `json:"last_seen"`
	Reason string    `json:"reason"`
	// Fix is the `agentbox allow` that lifts the block, if one does.
	Fix string `json:"fix,omitempty"`
}
