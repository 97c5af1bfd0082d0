package safetext

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// JSON rewrites encoded JSON so that it is safe to print and decodes to the same value.
func JSON(encoded []byte) string {
	var out strings.Builder
	for _, r := range string(encoded) {
		if r < ' ' || !deceptive(r) { // Below a space, only the layout's own characters are raw.
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
