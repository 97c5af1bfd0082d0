// Package safetext makes untrusted text safe to print: whatever could move a
// cursor, reorder a line or hide in it becomes a visible escape.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes text that must stay on one line, such as a name or a subject.
func Line(text string) string { return escape(text, "") }

// Block escapes text whose line feeds and tabs are meant, such as a patch.
func Block(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case !deceptive(r) || strings.ContainsRune(kept, r):
			out.WriteString(text[:size])
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
		text = text[size:]
	}
	return out.String()
}

// deceptive covers controls, line separators, and the invisible characters:
// bidirectional marks, zero-width spaces, tags, fillers and the supplementary
// variation selectors, any of which can carry text that a reader never sees.
func deceptive(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point) ||
		r > 0xffff && unicode.Is(unicode.Variation_Selector, r)
}
