package allowlist_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentbox/allowlist"
)

func mustRule(t testing.TB, text string) allowlist.Rule {
	t.Helper()
	rule, err := allowlist.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func mustTarget(t testing.TB, text string) allowlist.Target {
	t.Helper()
	target, err := allowlist.ParseTarget(text)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

var spellings = map[string][]string{
	"pkg.test": {
		"pkg.test", "PKG.Test.", " pkg.test\r\n", "\u00a0pkg.test", "\ufeffpkg.test", "\ufeffhttps://pkg.test", "ｐｋｇ。test",
		`"pkg.test"`, "'pkg.test'", "“pkg.test”", "<https://pkg.test>", "`pkg.test`", "' pkg.test '",
		"https://pkg.test/", "//pkg.test", "git+ssh://git@pkg.test/a.git", "git@pkg.test:team/repo.git",
		"https://user:p@ss@pkg.test/a/-/b.tgz?x=@y.test#z", "https://pkg.test/a file 100%.zip", "https://pkg.test?q=1",
		`https://pkg.test\@other.test`, "https://other.test@pkg.test", "https://pkg.test/?next=https://other.test/",
	},
	"pkg.test:8443":      {"pkg.test:8443", "pkg.test.:08443", "https://user@pkg.test:8443/path?q=1", "user@pkg.test:8443/path"},
	"pkg.test:443":       {"https://pkg.test:443"},
	"*.pkg.test":         {"*.pkg.test", "https://*.PKG.test/"},
	"**.pkg.test:443":    {"**.pkg.test:443"},
	"*.team.github.io":   {"*.team.github.io"},
	"xn--bcher-kva.test": {"bücher.test", "BÜCHER.test", "bu\u0308cher.test", "XN--BCHER-KVA.test"},
	"xn--strae-oqa.test": {"straße.test"},
	"r3---a_b.test":      {"r3---a_b.test"},
	"intranet":           {"http://intranet/"},
	"192.0.2.7":          {"192.0.2.7", "192.0.2.7/32", "::ffff:192.0.2.7", "http://192.0.2.7/24"},
	"192.0.2.0/24":       {"192.0.2.0/24"},
	"[2001:db8::1]":      {"2001:DB8:0::1", "[2001:db8::1]", "2001:db8::1/128"},
	"[2001:db8::1]:80":   {"http://[2001:db8::1]:80/"},
	"2001:db8::/32":      {"2001:0DB8::/32"},
	"localhost:5432": {
		"localhost:5432", "127.0.0.1:5432", "[::1]:5432", "[::ffff:127.0.0.1]:5432", "host.docker.internal:5432",
		"postgres://me:pw@host.agentbox.internal:5432/db",
	},
}

func TestEverySpellingGivesOneRule(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			got, err := allowlist.Parse(text)
			if err != nil || got.String() != want || got != mustRule(t, want) {
				t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

var refusals = map[string][]string{
	"host is missing":       {"", "  ", "https://", "file:///etc/hosts", ":443"},
	"every host":            {"*", "**", "*.*", "*:443", "https://*/", "**."},
	"anyone can get a name": {"*.com", "**.com.", "*.co.uk", "*.github.io", "*.test", "*.ck", "*.рф"},
	"whole first label":     {"a.*.test", "*pkg.test", "pkg.*", "*.*.pkg.test", "***.pkg.test"},
	"needs a domain":        {"*.192.0.2.7", "*.localhost:80"},
	"start with a dot":      {".pkg.test"},
	"one host at a time": {
		"a.test,b.test", "a.test b.test", "a.test me@b.test", "https://a.test/\nhttps://b.test/", "https://a.test/ https://b.test/",
		"https://a.test https://b.test", "a.test:443,b.test:443", "a.test:443 b.test:443", "a.test,me@b.test",
	},
	"port is a number":       {"pkg.test:0", "pkg.test:65536", "pkg.test:", "pkg.test:http", "pkg.test:-1", "pkg.test:+80", "pkg.test:80-90"},
	"every service":          {"localhost", "127.0.0.1", "::1", "http://host.docker.internal/", "127.0.0.1/32"},
	"written localhost:PORT": {"app.localhost:80", "127.0.0.2:80", "0.0.0.0:80", "[::]:80", "169.254.7.7", "fe80::1", "224.0.0.1", "127.0.0.0/8"},
	"four plain decimal":     {"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "192.0.2.256", "192.0.2.7.", "１９２.０.２.７"},
	"too wide":               {"0.0.0.0/0", "128.0.0.0/1", "::/0", "2000::/3"},
	"write 192.0.2.0/24":     {"192.0.2.7/24"},
	"with no port":           {"192.0.2.0/24:80", "192.0.2.0/33"},
	"neither a host name": {
		"a..test", "-rf", "a.test..", "a\x00.test", "a\x1b[2J.test", "a\xff.test", "$(id).test", "a;b.test", "[pkg.test]",
		"fe80::1%eth0", "a%2eb.test", strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 127) + "test",
	},
	"too long": {strings.Repeat("a", 2000)},
	"at most":  {"https://pkg.test/" + strings.Repeat("a", 1<<20)},
}

func TestRefusalsNameTheCause(t *testing.T) {
	for cause, texts := range refusals {
		for _, text := range texts {
			rule, err := allowlist.Parse(text)
			if err == nil || !strings.Contains(err.Error(), cause) || rule != (allowlist.Rule{}) {
				t.Errorf("Parse(%.60q) = %v, %v; want an error with %q", text, rule, err, cause)
			}
		}
	}
}

func TestRefusalsDoNotRepeatAPassword(t *testing.T) {
	for _, text := range []string{"https://me:hunter2@*.com/", "https://me:hunter2@a.test b.test", "https://me:hunter2/x@pkg.test/"} {
		if _, err := allowlist.Parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): %v", text, err)
		}
	}
}

func TestDropsPath(t *testing.T) {
	for text, want := range map[string]bool{
		"pkg.test": false, "https://pkg.test/": false, "192.0.2.0/24": false,
		"pkg.test/org": true, "https://pkg.test?q": true, "git@pkg.test:team/repo": true,
	} {
		if got := allowlist.DropsPath(text); got != want {
			t.Errorf("DropsPath(%q) = %t", text, got)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct{ rule, passes, fails string }{
		{"pkg.test", "pkg.test:1 PKG.test.:443", "a.pkg.test:443 xpkg.test:443 pkg.test.other.test:443"},
		{"pkg.test:443", "pkg.test:443", "pkg.test:80"},
		{"*.pkg.test", "a.pkg.test:443", "pkg.test:443 xpkg.test:443 a.b.pkg.test:443 a.pkg.test.other.test:443"},
		{"**.pkg.test:443", "a.pkg.test:443 a.b.pkg.test:443", "pkg.test:443 xpkg.test:443 a.pkg.test:80"},
		{"bücher.test", "xn--bcher-kva.test:443", "bucher.test:443"},
		{"192.0.2.7", "192.0.2.7:22 [::ffff:192.0.2.7]:22", "192.0.2.70:22 pkg.test:22"},
		{"192.0.2.0/24", "192.0.2.255:1 [::ffff:c000:201]:1", "192.0.3.0:1 192.0.2.1.test:1 [2001:db8::1]:1"},
		{"localhost:5432", "host.agentbox.internal:5432 127.0.0.1:5432", "localhost:5433 127.0.0.2:5432"},
		{"*.agentbox.internal", "a.agentbox.internal:22", "host.agentbox.internal:22"},
	} {
		rule := mustRule(t, c.rule)
		for want, targets := range map[bool]string{true: c.passes, false: c.fails} {
			for target := range strings.FieldsSeq(targets) {
				if got := rule.Matches(mustTarget(t, target)); got != want {
					t.Errorf("%s matches %s: %t", c.rule, target, got)
				}
			}
		}
	}
}

func TestZeroValuesMatchNothing(t *testing.T) {
	var zero allowlist.Rule
	rule := mustRule(t, "pkg.test")
	if zero.Matches(mustTarget(t, "pkg.test:443")) || zero.Matches(allowlist.Target{}) || rule.Matches(allowlist.Target{}) || zero.Overlaps(rule) {
		t.Error("a zero value matched")
	}
	if text, err := json.Marshal(zero); err == nil {
		t.Errorf("the zero rule was stored as %s", text)
	}
}

func TestParseTargetTakesOnlyAHostAndPort(t *testing.T) {
	for _, text := range []string{
		"", "pkg.test", "pkg.test:0", "*.pkg.test:443", "me@pkg.test:443", "pkg.test/a:443", "https://pkg.test:443", " pkg.test:443",
		"127.1:80", "2130706433:80", "0x7f000001:80", "2001:db8::1:80", "[fe80::1%eth0]:80", "[192.0.2.7]:80", "a.test\x00.pkg.test:443",
	} {
		if target, err := allowlist.ParseTarget(text); err == nil {
			t.Errorf("ParseTarget(%q) = %v", text, target)
		}
	}
}

func TestOnlyAHostWithAPortIsOneTarget(t *testing.T) {
	for text, want := range map[string]bool{"localhost:80": true, "192.0.2.7:80": true, "pkg.test": false, "*.pkg.test:80": false, "192.0.2.0/24": false} {
		if target, got := mustRule(t, text).Target(); got != want || got && target != mustTarget(t, text) {
			t.Errorf("%s: Target() = %v, %t", text, target, got)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{"192.0.2.7:80": "192.0.2.7/32", "2001:db8::/32": "2001:db8::/32", "pkg.test": "", "localhost:80": ""} {
		if got, ok := mustRule(t, text).Addresses(); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%s: Addresses() = %v, %t", text, got, ok)
		}
	}
}
