package egress

import (
	"net"
	"net/netip"
	"slices"

	"agentbox/allowlist"
)

// reach is what a rule must say before an address may be dialled.
type reach struct {
	never   bool
	own     bool // the rule must name this address and port
	private bool // the rule must be private
}

var (
	neverRanges = prefixes(
		"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "192.0.0.0/24", "224.0.0.0/3",
		"2001::/32", // Teredo, which hides an IPv4 address
		// Cloud metadata services that are not link-local.
		"100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128",
	)
	privateRanges = prefixes("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "fc00::/7")
	ordinaryIPv6  = prefixes("2000::/3", "fc00::/7")
	nat64Range    = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour     = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		ranges[i] = netip.MustParsePrefix(text)
	}
	return ranges
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

func reachOf(addr netip.Addr, own []netip.Addr) reach {
	final := embeddedIPv4(addr)
	return reach{
		never:   within(neverRanges, final) || !final.Is4() && !within(ordinaryIPv6, final),
		own:     slices.Contains(own, addr) || slices.Contains(own, final),
		private: within(privateRanges, final),
	}
}

// embeddedIPv4 returns the address that a translator would pass packets on to.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case nat64Range.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr.Unmap()
}

// NeedsPrivate reports whether the rule names an address of a private network,
// which it opens only as a private Entry. A name is not looked up.
func NeedsPrivate(rule allowlist.Rule) bool {
	network, _ := rule.Addresses()
	return slices.ContainsFunc(privateRanges, network.Overlaps)
}

func interfaceAddrs() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, each := range assigned {
		if network, ok := each.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(network.IP)
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs, err
}
