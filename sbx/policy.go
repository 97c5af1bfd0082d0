package sbx

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Origin says who made a rule.
type Origin string

// The origins. Only an Own rule can be removed through a Sandbox.
const (
	Own          Origin = "own"
	Kit          Origin = "kit"
	Global       Origin = "global"
	Organization Origin = "organization"
)

// Rule is one pattern of an active network rule. A deny outranks every allow.
type Rule struct {
	Pattern string
	Allows  bool
	Origin  Origin
}

type policyRow struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	AppliesTo    string   `json:"applies_to"`
	ResourceType string   `json:"resource_type"`
	Decision     string   `json:"decision"`
	Resources    []string `json:"resources"`
	Origin       string   `json:"origin"`
	Layer        string   `json:"layer"`
	Status       string   `json:"status"`
	Editable     bool     `json:"editable"`
}

func (r policyRow) origin() Origin {
	switch {
	case strings.HasPrefix(r.Origin, "org"), strings.HasPrefix(r.Layer, "org"):
		return Organization
	case !strings.HasPrefix(r.AppliesTo, "sandbox:"):
		return Global
	case !r.Editable, strings.HasPrefix(r.Name, "kit:"):
		return Kit
	}
	return Own
}

// rules returns what bears on every sandbox, and on the named one if there is one.
func (c *Client) rules(ctx context.Context, name ...string) ([]Rule, error) {
	rows, err := queryList[policyRow](ctx, c, "rules", append([]string{"policy", "ls"}, name...)...)
	var rules []Rule
	for _, row := range rows {
		scope, scoped := strings.CutPrefix(row.AppliesTo, "sandbox:")
		foreign := scoped && (len(name) == 0 || scope != name[0])
		// default-deny-all is listed as a deny of **, but is only the fallback.
		if foreign || row.ResourceType != "network" || row.Status == "inactive" || row.ID == "default-deny-all" {
			continue
		}
		for _, pattern := range row.Resources {
			rules = append(rules, Rule{Pattern: pattern, Allows: row.Decision != "deny", Origin: row.origin()})
		}
	}
	return rules, err
}

// Rules returns the rules that bear on the sandbox. What none allows is denied.
func (s Sandbox) Rules(ctx context.Context) ([]Rule, error) {
	// Before 0.48, policy ls takes a name that does not exist.
	if _, err := s.Info(ctx); err != nil {
		return nil, err
	}
	return s.client.rules(ctx, s.name)
}

// GloballyAllowed returns the patterns that every sandbox may reach. The policy
// is Locked Down if there are none.
func (c *Client) GloballyAllowed(ctx context.Context) ([]string, error) {
	rules, err := c.rules(ctx)
	if err != nil {
		return nil, err
	}
	var patterns []string
	for _, rule := range rules {
		if rule.Allows {
			patterns = append(patterns, rule.Pattern)
		}
	}
	if len(patterns) > 0 {
		return patterns, nil
	}
	// No field names the preset, so ask for a verdict as well.
	allowed, err := c.verdict(ctx, "unlisted.agentbox.example:443")
	if allowed {
		patterns = []string{"**"}
	}
	return patterns, err
}

// Reaches reports whether the policy lets the sandbox connect to "host:port".
// It makes no connection.
func (s Sandbox) Reaches(ctx context.Context, target string) (bool, error) {
	if err := errors.Join(s.check(), checkPatterns(target)); err != nil {
		return false, err
	}
	return s.client.verdict(ctx, "--sandbox", s.name, target)
}

func (c *Client) verdict(ctx context.Context, args ...string) (bool, error) {
	// A denial exits with 1, and still prints its verdict.
	output, failure := c.capture(ctx, call{args: append([]string{"policy", "check", "network", "--json"}, args...)})
	var verdict struct {
		Allowed *bool `json:"allowed"`
	}
	switch {
	case decode("policy", output, &verdict) == nil && verdict.Allowed != nil:
		return *verdict.Allowed, nil
	case failure != nil:
		return false, failure
	}
	return false, unreadable("policy", errors.New("it has no verdict"))
}

// Allow lets this sandbox reach the patterns.
func (s Sandbox) Allow(ctx context.Context, patterns ...string) error {
	return s.addRule(ctx, "allow", patterns)
}

// Deny blocks the patterns for this sandbox, whatever allows them.
func (s Sandbox) Deny(ctx context.Context, patterns ...string) error {
	return s.addRule(ctx, "deny", patterns)
}

func (s Sandbox) addRule(ctx context.Context, decision string, patterns []string) error {
	if err := checkPatterns(patterns...); err != nil || len(patterns) == 0 {
		return err
	}
	return s.do(ctx, "policy", decision, "network", "--sandbox", s.name, strings.Join(patterns, ","))
}

// RemoveRule removes the sandbox's Own rule of that pattern, which must exist.
func (s Sandbox) RemoveRule(ctx context.Context, pattern string) error {
	if err := checkPatterns(pattern); err != nil {
		return err
	}
	force, err := s.client.flagFrom(ctx, 45, "--force")
	if err != nil {
		return err
	}
	return s.do(ctx, append([]string{"policy", "rm", "network", "--sandbox", s.name, "--resource", pattern}, force...)...)
}

// checkPatterns refuses what sbx would read as an option, or as several patterns.
func checkPatterns(patterns ...string) error {
	for _, pattern := range patterns {
		if pattern == "" || pattern[0] == '-' || strings.Contains(pattern, ",") {
			return fmt.Errorf("%.80q is not a network pattern", pattern)
		}
	}
	return nil
}
