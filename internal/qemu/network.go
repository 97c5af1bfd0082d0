package qemu

import (
	"context"
	"fmt"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/egress"
)

func (d Driver) policy(name string) egress.Policy {
	return egress.Policy{Dir: d.folder(name).Network(), Withheld: d.supervisorOptions(name).Withheld}
}

// ApplyLogins implements driver.Driver. The gateway reads the logins for each
// request, so only the connections that a login has just closed off are left to cut.
func (d Driver) ApplyLogins(ctx context.Context, name string) error { return d.reload(ctx, name) }

// Rules implements driver.Network.
func (d Driver) Rules(_ context.Context, name string) ([]driver.Rule, error) {
	entries, err := d.policy(name).Entries()
	rules := make([]driver.Rule, len(entries))
	for i, entry := range entries {
		rules[i] = asRule(entry)
	}
	return rules, err
}

func asRule(entry egress.Entry) driver.Rule {
	return driver.Rule{Pattern: entry.Rule.String(), Decision: driver.Allow, Source: entry.Source, Private: entry.Private}
}

// Allow implements driver.Network.
func (d Driver) Allow(ctx context.Context, name string, rule allowlist.Rule, private bool) error {
	if err := d.policy(name).Add(ctx, egress.Entry{Rule: rule, Private: private, Source: egress.SourceUser}); err != nil {
		return err
	}
	return d.reload(ctx, name)
}

// Revoke implements driver.Network.
func (d Driver) Revoke(ctx context.Context, name string, rule allowlist.Rule) (driver.Revocation, error) {
	removed, err := d.policy(name).Remove(ctx, rule)
	if err != nil {
		return driver.Revocation{}, err
	}
	entries, err := d.policy(name).Entries()
	if err != nil {
		return driver.Revocation{}, err
	}
	revocation := driver.Revocation{Removed: removed}
	for _, entry := range entries {
		if entry.Rule.Overlaps(rule) {
			revocation.StillAllowedBy = append(revocation.StillAllowedBy, asRule(entry))
		}
	}
	return revocation, d.reload(ctx, name)
}

func (d Driver) reload(ctx context.Context, name string) error {
	if supervised, err := d.folder(name).Supervised(); !supervised {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := d.client(name).Reload(ctx); err != nil {
		return fmt.Errorf("the change is saved, but the running sandbox did not take all of it: %w", err)
	}
	return nil
}

// Denials implements driver.Network.
func (d Driver) Denials(_ context.Context, name string, since time.Time) ([]driver.Denial, error) {
	blocked, err := egress.ReadLog(d.folder(name).Network(), since)
	denials := make([]driver.Denial, len(blocked.Denials))
	for i, denial := range blocked.Denials {
		denials[i] = driver.Denial{
			Host: denial.Host, Count: denial.Count, First: denial.First, Last: denial.Last,
			Reason: denial.Reason.Describe(), Fix: denial.Command(),
		}
	}
	return denials, err
}

// Reached implements driver.Network.
func (d Driver) Reached(_ context.Context, name string, since time.Time) ([]string, error) {
	return egress.Reached(d.folder(name).Network(), since)
}
