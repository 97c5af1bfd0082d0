package drivertest

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/driver"
	"agentbox/internal/testport"
)

// expectAllowed compares the machine's own allow rules, each as "PATTERN SOURCE".
func (c contract) expectAllowed(t *testing.T, want ...string) {
	t.Helper()
	rules, err := c.Rules(t.Context(), name)
	must(t, err)
	var got []string
	for _, r := range rules {
		if r.Decision == driver.Allow && r.Source != "kit" {
			got = append(got, r.Pattern+" "+r.Source)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("allow rules (-want +got):\n%s", diff)
	}
}

func (c contract) rules(t *testing.T) {
	ctx := t.Context()
	added := []string{"a.packages.example", "*.packages.example", "**.deep.example:8443"}
	for _, text := range append(added, added[0]) {
		must(t, c.Allow(ctx, name, rule(t, text), false))
	}
	c.expectAllowed(t, defaultRule+" default", added[0]+" user", added[1]+" user", added[2]+" user")
	for _, step := range []struct {
		text string
		want driver.Revocation
	}{
		{added[0], driver.Revocation{Removed: true, StillAllowedBy: []driver.Rule{{Pattern: added[1], Decision: driver.Allow, Source: "user"}}}},
		{added[1], driver.Revocation{Removed: true}},
		{added[1], driver.Revocation{}},
		{added[2], driver.Revocation{Removed: true}},
	} {
		got, err := c.Revoke(ctx, name, rule(t, step.text))
		must(t, err)
		if diff := cmp.Diff(step.want, got); diff != "" {
			t.Errorf("Revoke of %s (-want +got):\n%s", step.text, diff)
		}
	}
	c.expectAllowed(t, defaultRule+" default")
}

func (c contract) connections(t *testing.T) {
	ctx := t.Context()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	service := rule(t, fmt.Sprintf("localhost:%d", port))
	get := func(want string) {
		t.Helper()
		c.expect(t, want, `curl --silent --noproxy "" --output /dev/null --write-out '%{http_code}' "$1"`, fmt.Sprintf("http://%s:%d/", c.Capabilities().HostAlias, port))
	}
	get("403")
	get("403")
	denials, err := c.Denials(ctx, name, time.Time{})
	must(t, err)
	if len(denials) != 1 || denials[0].Host != service.String() || denials[0].Count != 2 || denials[0].Fix != "agentbox allow "+service.String() {
		t.Fatalf("Denials = %+v", denials)
	}
	if later, err := c.Denials(ctx, name, denials[0].Last); err != nil || len(later) > 0 {
		t.Errorf("Denials after the last = %+v, %v", later, err)
	}
	must(t, c.Allow(ctx, name, service, false))
	get("200")
	if reached, err := c.Reached(ctx, name, denials[0].Last); err != nil || !slices.Equal(reached, []string{service.String()}) {
		t.Errorf("Reached = %q, %v", reached, err)
	}
	_, err = c.Revoke(ctx, name, service)
	must(t, err)
	get("403")
	if requests.Load() != 1 {
		t.Errorf("the server saw %d requests, want only the allowed one", requests.Load())
	}
}

func freePort(t *testing.T) uint16 {
	t.Helper()
	port, err := testport.Reserve(t.Cleanup)
	must(t, err)
	return port
}

func (c contract) expectPorts(t *testing.T, want ...driver.Port) {
	t.Helper()
	if got, err := c.Ports(t.Context(), name); err != nil || !slices.Equal(got, want) {
		t.Errorf("Ports = %v, %v; want %v", got, err, want)
	}
}

// expectServed has the guest serve its clone on the port, and reads it from the host.
func (c contract) expectServed(t *testing.T, port driver.Port) {
	t.Helper()
	c.expect(t, "", `git daemon --detach --reuseaddr --export-all --listen=127.0.0.1 --port="$1" --base-path="$PWD"`, strconv.Itoa(int(port.Guest)))
	eventually(t, "the published port answers", func() bool {
		conn, err := net.Dial("tcp4", fmt.Sprintf("127.0.0.1:%d", port.Host))
		if err != nil {
			return false
		}
		defer conn.Close()
		const request = "git-upload-pack /.git\x00"
		_, _ = fmt.Fprintf(conn, "%04x%s", len(request)+4, request)
		answer := make([]byte, 64)
		n, _ := conn.Read(answer)
		return strings.Contains(string(answer[:n]), " HEAD")
	})
}

func (c contract) restart(t *testing.T) {
	ctx := t.Context()
	port := driver.Port{Host: freePort(t), Guest: freePort(t)}
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	if c.Publish(ctx, name, driver.Port{Host: uint16(taken.Addr().(*net.TCPAddr).Port), Guest: port.Guest}) == nil {
		t.Error("Publish took a port that is in use")
	}
	c.expectPorts(t)
	must(t, c.Publish(ctx, name, port))
	c.expectServed(t, port)
	c.expect(t, "", `echo kept >"$HOME/kept.txt"`)

	must(t, errors.Join(c.Stop(ctx, name), c.Stop(ctx, name)))
	c.expectPorts(t, port)
	must(t, c.Allow(ctx, name, rule(t, "while-stopped.example"), false))
	_, err = c.Denials(ctx, name, time.Time{})
	must(t, errors.Join(err, c.ApplyLogins(ctx, name)))
	c.expectState(t, driver.Stopped)

	for range 2 {
		if machine, err := c.Start(ctx, name); err != nil || machine.State != driver.Running {
			t.Fatalf("Start = %+v, %v", machine, err)
		}
	}
	c.expect(t, "kept\nprivate", `cat "$HOME/kept.txt" guest.txt`)
	c.expectAllowed(t, defaultRule+" default", "while-stopped.example user")
	c.expectServed(t, port)
	must(t, c.Unpublish(ctx, name, port))
	c.expectPorts(t)
	freed, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port.Host))
	must(t, err)
	must(t, freed.Close())
}
