//go:build e2e

package e2e

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/testport"
)

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	p := newProject(t).create()
	listed, unlisted := newServer(t, says("listed")), newServer(t, says("unlisted"))
	reachable := func(s *server) bool { return p.guest("curl -fs "+s.guestURL()+" || :") != "" }
	if reachable(listed) {
		t.Fatal("a host was reached before it was allowed")
	}
	p.agentbox("allow", listed.URL+"/some/path")
	assert.Contains(t, p.agentbox("allowlist"), listed.rule())
	eventually(t, "the rule to hold", func() bool { return reachable(listed) })
	p.guestFails("curl -fs " + unlisted.guestURL())
	p.guestFails("curl -fs --proxytunnel " + unlisted.guestURL())
	p.guestFails("sudo curl -fs -m 10 --noproxy '*' " + unlisted.guestURL())
	assert.Contains(t, p.agentbox("blocked"), unlisted.rule())

	p.agentbox("stop")
	if !reachable(listed) {
		t.Error("the rule did not outlast a restart")
	}
	assert.Contains(t, p.agentbox("deny", listed.rule()), "blocked")
	eventually(t, "the rule to go", func() bool { return !reachable(listed) })
	p.agentbox("stop")
	if reachable(listed) {
		t.Error("the rule came back after a restart")
	}
	if n := unlisted.connections.Load(); n != 0 {
		t.Errorf("the unlisted server saw %d connections", n)
	}
	if report := p.agentbox("verify"); strings.Count(report, "held") != 7 {
		t.Errorf("verify says:\n%s", report)
	}
	p.guest(`test -z "$(git status --porcelain)"`)
}

func freePort(t *testing.T) string {
	t.Helper()
	port, err := testport.Reserve(t.Cleanup)
	assert.NoError(t, err)
	return strconv.Itoa(int(port))
}

func TestPortsStayAsTheyWereSet(t *testing.T) {
	p := newProject(t).create()
	kept, removed, taken := freePort(t), freePort(t), newServer(t, nil)
	p.agentbox("port", "add", kept+":8000")
	p.agentbox("port", "add", removed+":8000")
	assert.Contains(t, p.refused("port", "add", taken.port+":8000"), taken.port)
	p.agentbox("port", "rm", removed)
	p.agentbox("stop")

	serving := p.command("exec", "--", "sh", "-c", "cd; echo from the guest >page; exec python3 -m http.server 8000")
	if err := serving.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = serving.Process.Kill(), serving.Wait() }()
	eventually(t, "the guest's page", func() bool {
		response, err := http.Get("http://127.0.0.1:" + kept + "/page")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page) == "from the guest\n"
	})
	listener, err := net.Listen("tcp4", "127.0.0.1:"+removed)
	if err != nil {
		t.Fatalf("the removed port came back: %v", err)
	}
	defer listener.Close()
	ports := p.agentbox("port", "ls")
	assert.Contains(t, ports, kept)
	lacks(t, ports, removed, taken.port)
}
