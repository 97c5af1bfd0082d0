package allowlist

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	localhost = "localhost"
	maxName   = 253
	// maxTypedName allows four bytes for each character of an international name.
	maxTypedName = 4 * maxName
)

var (
	// Real hosts have underscores and double hyphens, which strict IDNA forbids.
	lookupProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	namePattern   = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_-]{1,63})*$`)
	// C resolvers read a name that ends in a number, such as 127.1, as an address.
	numericPattern = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// Target is the host and port that a connection asks for. Spellings of the same
// host give equal targets. No rule matches the zero Target.
type Target struct {
	name string // empty if addr is set
	addr netip.Addr
	port uint16
}

// ParseTarget reads "host:port". The host machine's aliases (127.0.0.1, [::1],
// host.agentbox.internal and host.docker.internal) all become localhost.
func ParseTarget(hostPort string) (Target, error) {
	var target Target
	host, port, err := splitPort(hostPort)
	if err == nil && port == 0 {
		err = errors.New("the port is missing")
	}
	if err == nil {
		target, err = newTarget(host, port)
	}
	if err != nil {
		return Target{}, fmt.Errorf("%.80q is not a host and port: %w", hostPort, err)
	}
	return target, nil
}

// Host is the name or the address, without brackets.
func (t Target) Host() string {
	if t.addr.IsValid() {
		return t.addr.String()
	}
	return t.name
}

// Port is the TCP port.
func (t Target) Port() uint16 { return t.port }

// IsLocalhost reports whether the target is a service of the host machine.
func (t Target) IsLocalhost() bool { return t.name == localhost }

// String is the target's one spelling, "host:port".
func (t Target) String() string {
	text := t.Host()
	if t.addr.Is6() {
		text = "[" + text + "]"
	}
	if t.port != 0 {
		text += ":" + strconv.Itoa(int(t.port))
	}
	return text
}

// splitPort returns port 0 if there is none. Brackets stay on the host.
func splitPort(authority string) (host string, port uint16, err error) {
	colon := strings.LastIndex(authority, ":")
	bareIPv6 := strings.Count(authority, ":") > 1 && !strings.HasPrefix(authority, "[")
	if colon < 0 || bareIPv6 || strings.HasSuffix(authority, "]") {
		return authority, 0, nil
	}
	number, err := strconv.ParseUint(authority[colon+1:], 10, 16)
	if err != nil || number == 0 {
		return "", 0, errors.New("a port is a number from 1 to 65535")
	}
	return authority[:colon], uint16(number), nil
}

func newTarget(host string, port uint16) (Target, error) {
	target := Target{port: port}
	if addr, ok := parseAddr(host); ok {
		target.addr = addr
	} else {
		name, err := canonicalName(host)
		if err != nil {
			return Target{}, err
		}
		target.name = name
	}
	switch target.Host() {
	case "127.0.0.1", "::1", "host.agentbox.internal", "host.docker.internal":
		return Target{name: localhost, port: port}, nil
	}
	return target, nil
}

func parseAddr(host string) (netip.Addr, bool) {
	bracketed := strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]")
	if bracketed {
		host = host[1 : len(host)-1]
	}
	addr, err := netip.ParseAddr(host)
	return addr.Unmap(), err == nil && addr.Zone() == "" && (addr.Is6() || !bracketed)
}

func canonicalName(typed string) (string, error) {
	switch {
	case typed == "":
		return "", errors.New("the host is missing")
	case len(typed) > maxTypedName:
		return "", errors.New("the host name is too long")
	case strings.Contains(typed, "*"):
		return "", errors.New("a wildcard is a whole first label, as in *.example.com or **.example.com")
	case strings.HasPrefix(typed, "."):
		return "", errors.New("a name does not start with a dot; **.example.com covers the subdomains")
	case strings.ContainsAny(typed, ", \t\n"):
		return "", errSeveral
	}
	name, err := lookupProfile.ToASCII(typed)
	name = strings.TrimSuffix(name, ".")
	// A name that a second pass would change has no single spelling.
	again, againErr := lookupProfile.ToASCII(name)
	switch {
	case numericPattern.MatchString(name):
		return "", errors.New("an IPv4 address is four plain decimal numbers, as in 192.0.2.7")
	case err != nil, againErr != nil, again != name, !utf8.ValidString(typed), len(name) > maxName, !namePattern.MatchString(name):
		return "", errors.New("it is neither a host name nor an IP address")
	}
	return name, nil
}
