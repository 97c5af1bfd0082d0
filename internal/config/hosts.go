package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/allowlist"
)

// maxHosts is as many as a person can be asked to read.
const maxHosts = 100

// ParseHosts reads a project's list of the hosts that it needs: a rule on each
// line, and comments after #. The result is sorted.
func ParseHosts(data []byte) ([]allowlist.Rule, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	var hosts []allowlist.Rule
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		rules, err := ParseRules(line)
		if slices.ContainsFunc(rules, func(rule allowlist.Rule) bool { return strings.HasPrefix(rule.String(), "localhost:") }) {
			err = errors.New("a project cannot ask for a service of the host; remove it, and use agentbox allow")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		hosts = append(hosts, rules...)
	}
	slices.SortFunc(hosts, func(a, b allowlist.Rule) int { return strings.Compare(a.String(), b.String()) })
	if hosts = slices.Compact(hosts); len(hosts) > maxHosts {
		return nil, fmt.Errorf("it lists %d hosts, and the limit is %d", len(hosts), maxHosts)
	}
	return hosts, nil
}
