package egress

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func TestABlockNamesTheCommandThatLiftsIt(t *testing.T) {
	f := setup{rules: "other.test", server: listen(t, echo)}.start(t)
	const command = "agentbox allow marker.xn--bcher-kva.test:8443"
	for _, got := range []answer{f.guest().connect("MARKER.bücher.test.:8443"), f.guest().get("http://marker.xn--bcher-kva.test:8443/a")} {
		if got.code != http.StatusForbidden || !strings.HasSuffix(got.status, command) || !strings.Contains(got.body, command) || !strings.Contains(got.body, "demo-agent") {
			t.Errorf("%+v", got)
		}
	}
	f.network.expect(t, "", "")
	f.expectDenial(NotAllowed, command)

	assert.NoError(t, f.proxy.policy.Add(t.Context(), entries(t, strings.Fields(command)[2])...))
	f.tunnel("MARKER.bücher.test.:8443").expectEcho()
	f.network.expect(t, "marker.xn--bcher-kva.test", publicAddr+":8443")
}

func TestRefusedAddressesAreNeverDialled(t *testing.T) {
	for _, c := range []struct {
		rules, target, answer string
		reason                Reason
		command               string
	}{
		{"", "api.test:443", publicAddr, NotAllowed, "agentbox allow api.test:443"},
		{"api.test", publicAddr + ":443", publicAddr, NotAllowed, "agentbox allow " + publicAddr + ":443"},
		{"192.0.2.0/24", "api.test:443", publicAddr, NotAllowed, "agentbox allow api.test:443"},
		{"", "[2001:db8::1]:443", "", NotAllowed, `agentbox allow \[2001:db8::1]:443`},
		{"+api.test localhost:443", "api.test:443", "127.0.0.1", ReservedAddress, ""},
		{"+api.test", "api.test:443", "::1", ReservedAddress, ""},
		{"+api.test", "api.test:443", "::ffff:127.0.0.1", ReservedAddress, ""},
		{"+api.test", "api.test:443", "64:ff9b::7f00:1", ReservedAddress, ""},
		{"+api.test", "api.test:443", "2002:7f00:1::", ReservedAddress, ""},
		{"+api.test", "api.test:443", "0.0.0.0", ReservedAddress, ""},
		{"+api.test", "api.test:443", "169.254.7.7", ReservedAddress, ""},
		{"+api.test", "api.test:443", "fe80::7%eth0", ReservedAddress, ""},
		{"+api.test", "api.test:443", publicAddr + " 127.0.0.9", ReservedAddress, ""},
		{"+api.test:443", "api.test:443", ownAddr, HostAddress, ""},
		{"+198.51.100.0/24 " + ownAddr, ownAddr + ":22", "", NotAllowed, "agentbox allow " + ownAddr + ":22"},
		{"api.test +other.test", "api.test:443", "10.1.2.3", PrivateAddress, "agentbox allow api.test:443 --private"},
		{"api.test", "api.test:443", "fd12::1 " + publicAddr, PrivateAddress, "agentbox allow api.test:443 --private"},
		{"10.1.2.3", "10.1.2.3:443", "", PrivateAddress, "agentbox allow 10.1.2.3:443 --private"},
		{"", "10.1.2.3:443", "", NotAllowed, "agentbox allow 10.1.2.3:443 --private"},
		{"localhost:81", "[::ffff:127.0.0.1]:82", "", NotAllowed, "agentbox allow localhost:82"},
		{"localhost:81", "127.0.0.2:81", "", ReservedAddress, ""},
		{"localhost:81", "127.1:81", "", InvalidTarget, ""},
		{"localhost:81", "2130706433:81", "", InvalidTarget, ""},
		{"localhost:81", "0x7f000001:81", "", InvalidTarget, ""},
	} {
		t.Run(c.target+" "+c.answer, func(t *testing.T) {
			f := setup{rules: c.rules, answers: []string{c.answer}}.start(t)
			for _, got := range []answer{f.guest().connect(c.target), f.guest().get("http://" + c.target + "/")} {
				if got.code != http.StatusForbidden {
					t.Errorf("%+v", got)
				}
			}
			if len(f.network.dials) != 0 {
				t.Errorf("dialled %v", f.network.dials)
			}
			f.expectDenial(c.reason, c.command)
		})
	}
}

func TestTheCheckedAddressesAreTheOnesDialled(t *testing.T) {
	for _, c := range []struct{ rules, target, answer, lookups, dials string }{
		{"api.test", "api.test:443", publicAddr, "api.test", publicAddr + ":443"},
		{"api.test", "api.test:443", "2001:db8::1 ::ffff:192.0.2.1", "api.test", "192.0.2.1:443 [2001:db8::1]:443"},
		{"+*.corp.test", "git.corp.test:22", "10.1.2.3", "git.corp.test", "10.1.2.3:22"},
		{"+10.0.0.0/8", "10.1.2.3:22", "", "", "10.1.2.3:22"},
		{ownAddr + ":22", ownAddr + ":22", "", "", ownAddr + ":22"},
		{"localhost:81", "host.agentbox.internal:81", "", "", "127.0.0.1:81 [::1]:81"},
	} {
		for _, ask := range []func(guest) answer{
			func(g guest) answer { return g.connect(c.target) },
			func(g guest) answer { return g.get("http://" + c.target + "/") },
		} {
			f := setup{rules: c.rules, answers: []string{c.answer, "127.0.0.1"}}.start(t)
			if got := ask(f.guest()); got.code != http.StatusBadGateway || !strings.Contains(got.body, "nothing listens there") {
				t.Errorf("%s: %+v", c.target, got)
			}
			f.network.expect(t, c.lookups, c.dials)
		}
	}
}

func TestReachAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 100000 {
		var bytes [16]byte
		for i := range bytes {
			bytes[i] = byte(random.Uint32())
		}
		for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte(bytes[:4])), netip.AddrFrom16(bytes)} {
			got := reachOf(addr, nil)
			if !addr.IsGlobalUnicast() && !got.never || addr.IsPrivate() && !got.private {
				t.Fatalf("%s has the reach %+v", addr, got)
			}
			if addr.Is4() && reachOf(netip.AddrFrom16(addr.As16()), nil) != got {
				t.Fatalf("%s has another reach when it is mapped", addr)
			}
		}
	}
}

func TestNeedsPrivate(t *testing.T) {
	for rule, want := range map[string]bool{"10.1.2.3:22": true, "172.0.0.0/8": true, "fd12::1": true, "192.0.2.7": false, "corp.test": false} {
		if got := NeedsPrivate(entries(t, rule)[0].Rule); got != want {
			t.Errorf("%s: %t", rule, got)
		}
	}
}

func TestTheHostsAddressesIncludeLoopback(t *testing.T) {
	own, err := interfaceAddrs()
	if err != nil || !reachOf(netip.MustParseAddr("127.0.0.1"), own).own {
		t.Errorf("%v, %v", own, err)
	}
}

func TestNothingIsDialledIfTheHostsAddressesAreUnknown(t *testing.T) {
	f := setup{rules: "api.test", adjust: func(p *Proxy) {
		p.ownAddrs = func() ([]netip.Addr, error) { return nil, errors.New("no list") }
	}}.start(t)
	f.guest().connect("api.test:443")
	f.network.expect(t, "api.test", "")
}

func TestAFailedLookupDoesNotShowTheNameServer(t *testing.T) {
	got := setup{rules: "api.test", answers: []string{""}}.start(t).guest().connect("api.test:443")
	if got.code != http.StatusBadGateway || !strings.Contains(got.body, "no address for api.test") || strings.Contains(got.body, "nameserver") {
		t.Errorf("%+v", got)
	}
}

func TestUnreadableRulesBlockEverything(t *testing.T) {
	const start = `{"version":1,"entries":[{"rule":"api.test"}`
	for name, text := range map[string]string{
		"missing": "", "cut short": start, "an empty rule": start + `,{"rule":""}]}`, "no rule": start + `,{}]}`,
		"a wide rule": start + `,{"rule":"**"}]}`, "newer": strings.Replace(start, "1", "2", 1) + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			f := setup{rules: "api.test", server: listen(t, echo)}.start(t)
			open := f.tunnel("api.test:22")
			if assert.NoError(t, os.Remove(f.proxy.policy.path())); text != "" {
				assert.NoError(t, os.WriteFile(f.proxy.policy.path(), []byte(text), 0o600))
			}
			f.guest().connect("api.test:22")
			f.expectDenial(UnreadableRules, "")
			f.network.expect(t, "api.test", publicAddr+":22")
			f.proxy.Reload()
			open.rest()
		})
	}
}
