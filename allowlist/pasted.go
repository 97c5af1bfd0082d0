package allowlist

import (
	"net/netip"
	"regexp"
	"strings"
)

// maxText leaves room for a long signed download URL.
const maxText = 16 << 10

var (
	schemePattern    = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*:)?//`)
	gitRemotePattern = regexp.MustCompile(`^[\w.-]+@([^\s@:/\[]+):([^\s@]*[a-zA-Z][^\s@]*)$`)
	rangePattern     = regexp.MustCompile(`^([0-9a-fA-F.:]+)/[0-9]+(:[0-9]*)?$`)
	portPattern      = regexp.MustCompile(`^[0-9]+([/?#]|$)`)
)

// pasted is text split into what names the host and what follows it. net/url
// cannot do this: it needs a scheme, and rejects a URL for faults in its path.
type pasted struct {
	authority string // a host with an optional port, or an address range
	path      string
}

func splitPasted(text string) pasted {
	text = strings.Trim(strings.TrimSpace(text), "\"'`<>")
	if match := rangePattern.FindStringSubmatch(text); match != nil {
		if _, err := netip.ParseAddr(match[1]); err == nil {
			return pasted{authority: text}
		}
	}
	if match := gitRemotePattern.FindStringSubmatch(text); match != nil && !portPattern.MatchString(match[2]) {
		return pasted{authority: match[1], path: match[2]}
	}
	split := pasted{authority: schemePattern.ReplaceAllString(text, "")}
	// Browsers end the host at a backslash, so "a.test\@b.test" shows a.test.
	if end := strings.IndexAny(split.authority, `/?#\`); end >= 0 {
		split = pasted{authority: split.authority[:end], path: split.authority[end:]}
	}
	split.authority = split.authority[strings.LastIndex(split.authority, "@")+1:]
	return split
}
