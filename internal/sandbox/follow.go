package sandbox

import (
	"context"
	"errors"
	"slices"

	"agentbox/allowlist"
	"agentbox/internal/driver"
)

// grant is a rule that was given to one sandbox.
type grant struct {
	rule    allowlist.Rule
	private bool
}

// FollowRules gives a throwaway the network rules that its project's sandbox
// has now. If the project has none, the throwaway keeps its own.
func (s Sandbox) FollowRules(ctx context.Context) error {
	original, err := s.manager.Find(ctx, s.Project)
	if errors.Is(err, ErrNoSandbox) {
		return nil
	}
	if err != nil {
		return err
	}
	wanted, err := original.grants(ctx)
	if err != nil {
		return err
	}
	held, err := s.grants(ctx)
	if err != nil {
		return err
	}
	for _, old := range held {
		if !slices.Contains(wanted, old) {
			if _, err := s.Driver.Revoke(ctx, s.Name, old.rule); err != nil {
				return err
			}
		}
	}
	for _, fresh := range wanted {
		if !slices.Contains(held, fresh) {
			if err := s.Driver.Allow(ctx, s.Name, fresh.rule, fresh.private); err != nil {
				return err
			}
		}
	}
	return nil
}

// grants leaves out an allow that a deny narrows, since a deny cannot be passed on.
func (s Sandbox) grants(ctx context.Context) ([]grant, error) {
	rules, err := s.Driver.Rules(ctx, s.Name)
	var allowed []grant
	var denied []allowlist.Rule
	for _, rule := range rules {
		parsed, unreadable := allowlist.Parse(rule.Pattern)
		switch {
		case unreadable != nil || slices.Contains([]string{"kit", "global", "organization"}, rule.Source):
		case rule.Decision == driver.Allow:
			allowed = append(allowed, grant{parsed, rule.Private})
		default:
			denied = append(denied, parsed)
		}
	}
	return slices.DeleteFunc(allowed, func(g grant) bool { return slices.ContainsFunc(denied, g.rule.Overlaps) }), err
}
