// Package allowlist parses and matches network rules. It does no I/O: a name is
// judged as a name, and never by what it resolves to.
//
//	example.com       that host on any port, and no subdomain
//	example.com:443   that host on one port
//	*.example.com     exactly one more label
//	**.example.com    one or more labels
//	192.0.2.7         that address, when a connection asks for the address itself
//	192.0.2.0/24      likewise, any address in the range
//	localhost:5432    one service of the host machine
package allowlist

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"
)

const (
	oneLabel  = "*."
	anyLabels = "**."

	shortestIPv4Range = 8
	shortestIPv6Range = 32
)

// Rule allows connections to some targets. Rules that are spelled the same are
// equal under ==. The zero Rule matches nothing.
type Rule struct {
	wildcard string
	base     Target // port 0 stands for any port
	network  netip.Prefix
}

// Parse reads a rule, a URL or a Git remote. The scheme, credentials and path
// are dropped; a port is kept only if it is written out. Parse refuses rules
// that would open hosts which anyone can register, or all of the host machine.
func Parse(text string) (Rule, error) {
	if len(text) > maxText {
		return Rule{}, fmt.Errorf("a rule is at most %d bytes; give only the host name", maxText)
	}
	if severalPattern.MatchString(unwrap(text)) {
		return Rule{}, errSeveral
	}
	pasted := splitPasted(text)
	rule, err := parseAuthority(pasted.authority)
	if err != nil {
		return Rule{}, fmt.Errorf("cannot use %.80q as a rule: %w", pasted.shown(), err)
	}
	return rule, nil
}

// DropsPath reports whether text has a path or query, which Parse leaves out:
// the rule then opens more than the text names.
func DropsPath(text string) bool {
	return strings.Trim(splitPasted(text).path, "/") != ""
}

func parseAuthority(authority string) (Rule, error) {
	if strings.Contains(authority, "/") {
		return parseRange(authority)
	}
	host, port, err := splitPort(authority)
	if err != nil {
		return Rule{}, err
	}
	if strings.Trim(host, "*.") == "" && strings.Contains(host, "*") {
		return Rule{}, errors.New("it would open every host; name the host that is needed")
	}
	var rule Rule
	for _, wildcard := range []string{anyLabels, oneLabel} {
		if rest, found := strings.CutPrefix(host, wildcard); found {
			rule.wildcard, host = wildcard, rest
			break
		}
	}
	if rule.base, err = newTarget(host, port); err != nil {
		return Rule{}, err
	}
	return rule, rule.checkReach()
}

// checkReach refuses a well-formed rule that opens too much.
func (r Rule) checkReach() error {
	name, addr := r.base.name, r.base.addr
	switch {
	case r.wildcard != "" && (addr.IsValid() || r.base.IsLocalhost()):
		return errors.New("a wildcard needs a domain after it, as in *.example.com")
	case r.wildcard != "" && (isPublicSuffix(name) || isPublicSuffix("any."+name)):
		return fmt.Errorf("anyone can get a name under %s; name the host that is needed", name)
	case r.base.IsLocalhost() && r.base.port == 0:
		return errors.New("it would open every service on this machine; add the port, as in localhost:5432")
	case strings.HasSuffix(name, "."+localhost):
		return errors.New("a service on this machine is written localhost:PORT")
	case addr.IsValid():
		return checkOrdinary(netip.PrefixFrom(addr, addr.BitLen()))
	}
	return nil
}

func isPublicSuffix(name string) bool {
	suffix, _ := publicsuffix.PublicSuffix(name)
	return suffix == name
}

func parseRange(text string) (Rule, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return Rule{}, errors.New("a range is written like 192.0.2.0/24, with no port")
	}
	if network.IsSingleIP() {
		return parseAuthority(network.Addr().String())
	}
	shortest := shortestIPv6Range
	if network.Addr().Is4() {
		shortest = shortestIPv4Range
	}
	if network.Bits() < shortest {
		return Rule{}, fmt.Errorf("the range is too wide; the widest is /%d", shortest)
	}
	if network != network.Masked() {
		return Rule{}, fmt.Errorf("write %s for the range, or %s for the one address", network.Masked(), network.Addr())
	}
	return Rule{network: network}, checkOrdinary(network)
}

func checkOrdinary(network netip.Prefix) error {
	for _, special := range []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/64", "fe80::/10", "ff00::/8"} {
		if network.Overlaps(netip.MustParsePrefix(special)) {
			return errors.New("loopback, link-local, multicast and reserved addresses cannot be allowed; a service on this machine is written localhost:PORT")
		}
	}
	return nil
}

// Matches reports whether the rule allows a connection to target.
func (r Rule) Matches(target Target) bool {
	switch {
	case target.port == 0, r.base.port != 0 && r.base.port != target.port:
		return false
	case r.network.IsValid():
		return r.network.Contains(target.addr)
	case r.wildcard == "":
		return r.base.name == target.name && r.base.addr == target.addr
	}
	labels, under := strings.CutSuffix(target.name, "."+r.base.name)
	return under && (r.wildcard == anyLabels || !strings.Contains(labels, "."))
}

// Overlaps reports whether some target is matched by both rules.
func (r Rule) Overlaps(other Rule) bool {
	if r.network.IsValid() && other.network.IsValid() {
		return r.network.Overlaps(other.network)
	}
	port := cmp.Or(r.base.port, other.base.port, 443)
	both := func(target Target) bool { return r.Matches(target) && other.Matches(target) }
	return both(r.example(port)) || both(other.example(port))
}

// example returns a target that the rule matches if it allows port.
func (r Rule) example(port uint16) Target {
	target := r.base
	target.port = port
	if r.wildcard != "" {
		target.name = "any." + target.name
	}
	return target
}

// Target returns the rule's only target, if it names one host and one port.
func (r Rule) Target() (Target, bool) {
	if r.wildcard != "" || r.base.port == 0 {
		return Target{}, false
	}
	return r.base, true
}

// Addresses returns what the rule names, if that is an address or a range.
func (r Rule) Addresses() (netip.Prefix, bool) {
	network := cmp.Or(r.network, netip.PrefixFrom(r.base.addr, r.base.addr.BitLen()))
	return network, network.IsValid()
}

// String is the rule's one spelling: lower case, ASCII, with no final dot.
func (r Rule) String() string {
	if r.network.IsValid() {
		return r.network.String()
	}
	return r.wildcard + r.base.String()
}

// MarshalText implements [encoding.TextMarshaler].
func (r Rule) MarshalText() ([]byte, error) {
	if r == (Rule{}) {
		return nil, errors.New("the rule is empty")
	}
	return []byte(r.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler] with [Parse].
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = Parse(string(text))
	return err
}
