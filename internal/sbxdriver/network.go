package sbxdriver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/sbx"
)

// Rules implements driver.Network.
func (d Driver) Rules(ctx context.Context, name string) ([]driver.Rule, error) {
	remembered, err := d.read(name)
	if err != nil {
		return nil, err
	}
	listed, err := d.Client.Sandbox(name).Rules(ctx)
	rules := make([]driver.Rule, len(listed))
	for i, rule := range listed {
		rules[i] = remembered.describe(rule)
	}
	return rules, err
}

func (r record) describe(rule sbx.Rule) driver.Rule {
	described := driver.Rule{Pattern: rule.Pattern, Decision: driver.Deny, Source: string(rule.Origin)}
	if rule.Allows {
		described.Decision = driver.Allow
	}
	switch {
	case rule.Origin != sbx.Own:
	case rule.Allows && slices.Contains(r.Defaults, rule.Pattern):
		described.Source = "default"
	case rule.Allows:
		described.Source = "user"
	default:
		described.Source = "this sandbox"
	}
	return described
}

// Allow implements driver.Network.
func (d Driver) Allow(ctx context.Context, name string, rule allowlist.Rule, private bool) error {
	box := d.Client.Sandbox(name)
	rules, err := box.Rules(ctx)
	if err != nil {
		return err
	}
	if own, found := ownRule(rules, rule, false); found {
		if err := box.RemoveRule(ctx, own.Pattern); err != nil {
			return err
		}
	}
	if err := box.Allow(ctx, rule.String()); err != nil {
		return err
	}
	if private {
		d.warnf("--private changes nothing on sbx, which decides by itself what a name may resolve to")
	}
	if reaches, err := box.Reaches(ctx, sample(rule)); err != nil || reaches {
		return err
	}
	for _, other := range rules {
		if parsed, _ := allowlist.Parse(other.Pattern); !other.Allows && other.Origin == sbx.Own && parsed != rule && parsed.Overlaps(rule) {
			return fmt.Errorf("%s is still blocked, by this sandbox's deny of %s\nLift that with: %s", rule, parsed, shellquote.Join("agentbox", "allow", parsed.String()))
		}
	}
	return fmt.Errorf("%s is still blocked, by a rule that is not this sandbox's own\nFind it with: agentbox policy", rule)
}

// ownRule finds the sandbox's own allow or deny, however it is spelled.
func ownRule(rules []sbx.Rule, wanted allowlist.Rule, allows bool) (sbx.Rule, bool) {
	for _, rule := range rules {
		if parsed, _ := allowlist.Parse(rule.Pattern); parsed == wanted && rule.Origin == sbx.Own && rule.Allows == allows {
			return rule, true
		}
	}
	return sbx.Rule{}, false
}

// sample returns a "host:port" that the rule matches, to ask sbx's verdict on.
func sample(rule allowlist.Rule) string {
	host, port := rule.String(), "443"
	if network, err := netip.ParsePrefix(host); err == nil {
		host = network.Addr().String()
	} else if name, number, err := net.SplitHostPort(host); err == nil {
		host, port = name, number
	}
	if base := strings.TrimLeft(host, "*"); base != host {
		host = "agentbox-sample" + base
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}

// Revoke implements driver.Network.
func (d Driver) Revoke(ctx context.Context, name string, rule allowlist.Rule) (driver.Revocation, error) {
	box := d.Client.Sandbox(name)
	var result driver.Revocation
	err := d.edit(ctx, name, func(r *record) error {
		rules, err := box.Rules(ctx)
		if err != nil {
			return err
		}
		if own, found := ownRule(rules, rule, true); found {
			if err := box.RemoveRule(ctx, own.Pattern); err != nil {
				return err
			}
			r.Defaults = slices.DeleteFunc(r.Defaults, func(pattern string) bool { return pattern == own.Pattern })
			result.Removed = true
		}
		open, err := stillOpen(ctx, box, rule)
		for _, other := range open {
			result.StillAllowedBy = append(result.StillAllowedBy, r.describe(other))
			if other.Origin != sbx.Own {
				result.Override = shellquote.Join("sbx", "policy", "deny", "network", "--sandbox", name, rule.String())
			}
		}
		return err
	})
	return result, err
}

// stillOpen lists the rules that let some of rule's hosts through.
func stillOpen(ctx context.Context, box sbx.Sandbox, rule allowlist.Rule) ([]sbx.Rule, error) {
	rules, err := box.Rules(ctx)
	if err != nil {
		return nil, err
	}
	reaches, err := box.Reaches(ctx, sample(rule))
	if err != nil {
		return nil, err
	}
	denied := func(pattern string) bool {
		return slices.ContainsFunc(rules, func(r sbx.Rule) bool { return !r.Allows && r.Pattern == pattern })
	}
	_, oneTarget := rule.Target()
	if !reaches && (oneTarget || denied(rule.String())) {
		return nil, nil
	}
	open := slices.DeleteFunc(slices.Clone(rules), func(other sbx.Rule) bool {
		parsed, unreadable := allowlist.Parse(other.Pattern)
		// sbx takes patterns that agentbox refuses, such as **. Only its verdict tells of those.
		return !other.Allows || denied(other.Pattern) || !parsed.Overlaps(rule) && (unreadable == nil || !reaches)
	})
	if reaches && len(open) == 0 {
		open = []sbx.Rule{{Pattern: "a rule that sbx does not list", Allows: true, Origin: sbx.Global}}
	}
	return open, nil
}

// Denials implements driver.Network. sbx keeps one running count for each host,
// so a count includes what came before since.
func (d Driver) Denials(ctx context.Context, name string, since time.Time) ([]driver.Denial, error) {
	remembered, err := d.read(name)
	if err != nil {
		return nil, err
	}
	_, rows, err := d.Client.Sandbox(name).Log(ctx)
	var denials []driver.Denial
	seen := map[string]int{}
	for _, row := range rows {
		// The log holds an earlier sandbox of this name too, and lookups through the search domain.
		if !row.Last.After(since) || row.Last.Before(remembered.Created) || strings.HasSuffix(row.Host, "."+name+".docker.internal") {
			continue
		}
		denial := asDenial(row)
		i, known := seen[denial.Host]
		if !known {
			seen[denial.Host], denials = len(denials), append(denials, denial)
			continue
		}
		sum := &denials[i]
		sum.Count += denial.Count
		if denial.First.Before(sum.First) {
			sum.First = denial.First
		}
		if denial.Last.After(sum.Last) {
			sum.Last = denial.Last
		}
	}
	slices.SortFunc(denials, func(a, b driver.Denial) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Host, b.Host)) })
	return denials, err
}

// Reached implements driver.Network.
func (d Driver) Reached(ctx context.Context, name string, since time.Time) ([]string, error) {
	rows, _, err := d.Client.Sandbox(name).Log(ctx)
	var hosts []string
	for _, row := range rows {
		if row.Last.After(since) {
			hosts = append(hosts, asDenial(row).Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), err
}

// asDenial takes a lookup, which has no port, for the start of an HTTPS connection.
func asDenial(row sbx.Connections) driver.Denial {
	denial := driver.Denial{
		Host: fmt.Sprintf("%.300s", safetext.Line(row.Host)), Count: row.Count, First: row.First, Last: row.Last, Reason: safetext.Line(row.Reason),
	}
	hostPort := row.Host
	if !strings.Contains(hostPort, ":") {
		hostPort += ":443"
	}
	// The guest chose the name, so only one host may become a rule to paste, never a wildcard.
	target, err := allowlist.ParseTarget(hostPort)
	if err != nil {
		return denial
	}
	if rule, err := allowlist.Parse(target.String()); err == nil {
		denial.Host, denial.Fix = rule.String(), shellquote.Join("agentbox", "allow", rule.String())
	}
	return denial
}
