package allowlist_test

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentbox/allowlist"
)

var plainRule = regexp.MustCompile(`^[a-z0-9_*\[][a-z0-9_.*:/\[\]-]*$`)

// checkParse holds what is true of any text, and reports whether it was a rule.
func checkParse(t *testing.T, text string) bool {
	t.Helper()
	if target, err := allowlist.ParseTarget(text); err == nil && mustTarget(t, target.String()) != target {
		t.Fatalf("the target %q has a second spelling", text)
	}
	rule, err := allowlist.Parse(text)
	if err != nil {
		if strings.ContainsAny(err.Error(), "\x00\x1b\r\n") {
			t.Fatalf("the error for %q is not one safe line: %q", text, err)
		}
		return false
	}
	var stored allowlist.Rule
	encoded, _ := json.Marshal(rule)
	if err := json.Unmarshal(encoded, &stored); err != nil || stored != rule {
		t.Fatalf("%q is stored as %s and read back as %v, %v", text, encoded, stored, err)
	}
	if !plainRule.MatchString(rule.String()) || !rule.Overlaps(rule) {
		t.Fatalf("%q gives the odd rule %q", text, rule)
	}
	if target, _ := rule.Target(); !target.IsLocalhost() && rule.Matches(mustTarget(t, "localhost:80")) {
		t.Fatalf("%q opens the host machine without naming it", text)
	}
	return true
}

func TestAnyTextIsRefusedOrHasOneSpelling(t *testing.T) {
	pieces := []string{
		"a", "pkg", ".test", ".com", ".", "*.", "**.", "-", "_", ":", ":80", "/", "/24", "@", "https://", "[", "]", "::", "1", "0x",
		"192.0.2.", "2001:db8", "localhost", "xn--", "ü", "ß", "İ", "。", "／", "＊", "\u200d", "\u00ad", "א", " ", "\n", "\xff", "%", `\`, `"`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for range 20000 {
		var text strings.Builder
		for range 1 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if checkParse(t, text.String()) {
			accepted++
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d texts were rules, which tests too little", accepted)
	}
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string][]string{spellings, refusals} {
		for _, texts := range table {
			for _, text := range texts {
				f.Add(text[:min(len(text), 300)])
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) { checkParse(t, text) })
}

func TestRulesOverlapExactlyWhenTheyShareATarget(t *testing.T) {
	rules := []allowlist.Rule{mustRule(t, "192.0.2.0/24"), mustRule(t, "192.0.2.0/30"), mustRule(t, "198.51.100.0/24")}
	var targets []allowlist.Target
	for _, port := range []string{"", ":80", ":443"} {
		for _, host := range []string{"p.test", "a.p.test", "any.p.test", "b.a.p.test", "q.test"} {
			rules = append(rules, mustRule(t, host+port), mustRule(t, "*."+host+port), mustRule(t, "**."+host+port))
			if port != "" {
				targets = append(targets, mustTarget(t, host+port), mustTarget(t, "x."+host+port))
			}
		}
		for _, addr := range []string{"192.0.2.1", "192.0.2.9", "198.51.100.1"} {
			if rules = append(rules, mustRule(t, addr+port)); port != "" {
				targets = append(targets, mustTarget(t, addr+port))
			}
		}
	}
	for _, a := range rules {
		for _, b := range rules {
			want := slices.ContainsFunc(targets, func(target allowlist.Target) bool { return a.Matches(target) && b.Matches(target) })
			if got := a.Overlaps(b); got != want {
				t.Errorf("%s overlaps %s: %t", a, b, got)
			}
		}
	}
}
