package egress

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"agentbox/allowlist"
)

const (
	lookupTimeout = 15 * time.Second
	// Behind an upstream proxy, outside names often get no answer at all.
	upstreamLookupTimeout = 3 * time.Second
)

// route is how a target is reached. It never changes once it is made.
type route struct {
	target   allowlist.Target
	addrs    []netip.Addr
	reach    reach    // the strictest of addrs
	upstream *url.URL // nil to dial addrs
}

// judge applies the rules to what is known of the route so far.
func (r *route) judge(entries []Entry) error {
	var matched, private, exact bool
	for _, entry := range entries {
		if entry.Rule.Matches(r.target) {
			_, single := entry.Rule.Target()
			matched, private, exact = true, private || entry.Private, exact || single
		}
	}
	_, literal := literalAddr(r.target)
	switch {
	case r.reach.never:
		return blocked(r.target, ReservedAddress)
	case r.reach.own && !literal:
		return blocked(r.target, HostAddress)
	case !matched, r.reach.own && !exact:
		return blockedUntilAllowed(r.target, NotAllowed, r.reach.private)
	case r.reach.private && !private:
		return blockedUntilAllowed(r.target, PrivateAddress, true)
	}
	return nil
}

func literalAddr(target allowlist.Target) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(target.Host())
	return addr, err == nil
}

// check judges a route by the rule file as it is now.
func (p *Proxy) check(r *route) error {
	entries, err := p.policy.Entries()
	if err != nil {
		return blocked(r.target, UnreadableRules)
	}
	return r.judge(entries)
}

// plan finds the route to target. A name is looked up once, and only if a rule
// matches it, since a lookup alone carries data out.
func (p *Proxy) plan(ctx context.Context, scheme string, target allowlist.Target) (*route, error) {
	r := &route{target: target}
	if target.IsLocalhost() {
		r.addrs = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
		return r, nil
	}
	var err error
	if r.upstream, err = p.upstream(&url.URL{Scheme: scheme, Host: target.String()}); err != nil {
		return nil, fmt.Errorf("choose the host's proxy: %w", err)
	}
	if addr, literal := literalAddr(target); literal {
		r.addrs = []netip.Addr{addr}
	} else {
		if err := p.check(r); err != nil {
			return nil, err
		}
		if r.addrs, err = p.lookUp(ctx, r); err != nil {
			return nil, err
		}
	}
	own, err := p.ownAddrs()
	if err != nil {
		return nil, fmt.Errorf("list the host's addresses: %w", err)
	}
	for _, addr := range r.addrs {
		each := reachOf(addr, own)
		r.reach = reach{never: r.reach.never || each.never, own: r.reach.own || each.own, private: r.reach.private || each.private}
	}
	return r, nil
}

func (p *Proxy) lookUp(ctx context.Context, r *route) ([]netip.Addr, error) {
	timeout := lookupTimeout
	if r.upstream != nil {
		timeout = upstreamLookupTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, err := p.resolver.LookupNetIP(ctx, "ip", r.target.Host())
	if (err != nil || len(answers) == 0) && r.upstream == nil {
		// The resolver's own error would show the guest the host's name server.
		return nil, fmt.Errorf("the host found no address for %s", r.target.Host())
	}
	addrs := make([]netip.Addr, len(answers))
	for i, answer := range answers {
		addrs[i] = answer.Unmap()
	}
	// IPv4 goes first: missing IPv4 fails at once, while broken IPv6 tends to hang.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
	return addrs, nil
}
