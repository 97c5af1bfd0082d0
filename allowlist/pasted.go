package allowlist

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"
	"unicode"
)

// maxText leaves room for a long signed download URL.
const maxText = 16 << 10

var (
	schemePattern    = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*:)?//`)
	gitRemotePattern = regexp.MustCompile(`^[\w.-]+@([^\s@:/\[]+):([^\s@]*[a-zA-Z][^\s@]*)$`)
	rangePattern     = regexp.MustCompile(`^([0-9a-fA-F.:]+)/[0-9]+(:[0-9]*)?$`)
	// A second line, a second URL, or a second word before any path.
	severalPattern = regexp.MustCompile(`[\r\n]|[\s,][a-zA-Z]+://|^[^/]*[\s,]|^[^/]*//[^/]*\s`)
	portPattern    = regexp.MustCompile(`^[0-9]+([/?#]|$)`)
)

// pasted is text split into what names the host and what follows it. net/url
// cannot do this: it needs a scheme, and rejects a URL for faults in its path.
type pasted struct {
	authority string // a host with an optional port, or an address range
	path      string
}

var errSeveral = errors.New("give one host at a time, with no spaces or commas")

// unwrap drops the spaces, quotes and invisible marks that copying adds.
func unwrap(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) || strings.ContainsRune("`<>", r)
	})
}

// shown is the authority for a message. A password with a slash in it is taken
// for a port, so that part is left out.
func (p pasted) shown() string {
	if user, _, found := strings.Cut(p.authority, ":"); found && strings.Contains(p.path, "@") {
		return user + ":..."
	}
	return p.authority
}

func splitPasted(text string) pasted {
	text = unwrap(text)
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
