// Package containernet lets a guest's containers reach allowed hosts with no
// proxy settings, which would also capture their requests to each other. Every
// outside name resolves to a stand-in address, and a connection to that address
// becomes a request to the host's proxy, which decides as it does for any other.
package containernet

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// The addresses come from the range that is reserved for benchmarks, which
// Docker gives to no network.
const (
	// StandIns holds every stand-in address.
	StandIns = "198.18.0.0/16"
	// Resolver is the address in StandIns that no name gets.
	Resolver = "198.18.0.1"
)

const (
	firstNumber = 2
	numbers     = 1<<16 - 1 - firstNumber
	answerTTL   = 60 // seconds
)

// Names pairs host names with stand-in addresses. When those run out, the
// oldest pair gives way. The zero value is ready to use.
type Names struct {
	mu        sync.Mutex
	given     int
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
}

func (n *Names) addressOf(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address, ok := n.addresses[name]; ok {
		return address
	}
	if n.given == 0 {
		n.addresses, n.names = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	number := firstNumber + n.given%numbers
	n.given++
	octets := netip.MustParseAddr(Resolver).As4()
	octets[2], octets[3] = byte(number>>8), byte(number)
	address := netip.AddrFrom4(octets)
	delete(n.addresses, n.names[address])
	n.addresses[name], n.names[address] = address, name
	return address
}

func (n *Names) nameOf(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.names[address]
	return name, ok
}

// ServeDNS answers queries until conn fails. No query leaves the guest.
func (n *Names) ServeDNS(conn net.PacketConn) error {
	buffer := make([]byte, 4096)
	for {
		size, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return err
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil || query.Response || len(query.Questions) != 1 {
			continue
		}
		if reply, err := n.answer(query).Pack(); err == nil {
			_, _ = conn.WriteTo(reply, client)
		}
	}
}

func (n *Names) answer(query dnsmessage.Message) *dnsmessage.Message {
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true},
		Questions: query.Questions,
	}
	question := query.Questions[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case !isOutsideName(name):
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: n.addressOf(name).As4()},
		}}
	}
	return reply
}

// isOutsideName takes a name without a dot for a container that is not up yet:
// its client must ask again, not keep a stand-in.
func isOutsideName(name string) bool {
	return strings.Contains(name, ".") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}
