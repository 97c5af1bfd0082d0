package egress

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentbox/allowlist"
	"agentbox/internal/assert"
)

func expectEntries(t *testing.T, policy Policy, want []Entry) {
	t.Helper()
	if got, err := policy.Entries(); err != nil || !slices.Equal(got, want) {
		t.Errorf("the list is %v, %v; want %v", got, err, want)
	}
}

func TestAddReplacesAndRemoveIsExact(t *testing.T) {
	policy := Policy{Dir: t.TempDir()}
	assert.NoError(t, policy.Add(t.Context(), entries(t, "a.test b.test:443 c.test")...))
	assert.NoError(t, policy.Add(t.Context(), entries(t, "+A.test.")...))
	for rule, want := range map[string]bool{"b.test": false, "c.test": true} {
		if removed, err := policy.Remove(t.Context(), entries(t, rule)[0].Rule); removed != want || err != nil {
			t.Errorf("remove %s: %t, %v", rule, removed, err)
		}
	}
	expectEntries(t, Policy{Dir: policy.Dir}, entries(t, "+a.test b.test:443"))
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	policy := Policy{Dir: t.TempDir()}
	var adding sync.WaitGroup
	for _, entry := range entries(t, "a.test b.test c.test d.test e.test f.test") {
		adding.Go(func() { _ = policy.Add(t.Context(), entry) })
	}
	adding.Wait()
	if got, err := policy.Entries(); len(got) != 6 {
		t.Errorf("%v, %v", got, err)
	}
}

func TestARefusedChangeLosesNothing(t *testing.T) {
	policy := Policy{Dir: t.TempDir()}
	assert.NoError(t, policy.Add(t.Context(), entries(t, "a.test")...))
	var many []Entry
	for i := range maxEntries {
		many = append(many, entries(t, fmt.Sprintf("h%d.test", i))...)
	}
	if policy.Add(t.Context(), many...) == nil || policy.Add(t.Context(), Entry{}) == nil {
		t.Error("too many rules, or an empty one, were taken")
	}
	expectEntries(t, policy, entries(t, "a.test"))

	assert.NoError(t, os.WriteFile(policy.path(), []byte("{cut"), 0o600))
	err := policy.Add(t.Context(), many[0])
	if kept, _ := os.ReadFile(policy.path()); string(kept) != "{cut" || !strings.Contains(fmt.Sprint(err), policy.path()) {
		t.Errorf("a damaged list became %q: %v", kept, err)
	}
}

func TestOnlyDefaultRulesAreWithheldAndTheyComeBack(t *testing.T) {
	var loggedIn atomic.Bool
	hosts := []allowlist.Rule{entries(t, "api.model.test")[0].Rule, entries(t, "login.test")[0].Rule}
	f := setup{rules: "login.test", server: listen(t, echo), adjust: func(p *Proxy) {
		p.policy.Withheld = func() []allowlist.Rule {
			if loggedIn.Load() {
				return hosts
			}
			return nil
		}
	}}.start(t)
	defaults := entries(t, "api.model.test:22 *.model.test other.test")
	for i := range defaults {
		defaults[i].Source = SourceDefault
	}
	assert.NoError(t, f.proxy.policy.Add(t.Context(), defaults...))
	open := f.tunnel("api.model.test:22")

	loggedIn.Store(true)
	f.proxy.Reload()
	open.rest()
	if got := f.guest().connect("api.model.test:22"); got.code != http.StatusForbidden {
		t.Errorf("%+v", got)
	}
	f.deny("other.test")
	expectEntries(t, f.proxy.policy, entries(t, "login.test"))

	loggedIn.Store(false)
	expectEntries(t, f.proxy.policy, append(entries(t, "login.test"), defaults[:2]...))
}
