package safetext

import (
	"strings"
	"testing"
)

func TestEscapes(t *testing.T) {
	for _, tc := range []struct{ text, line, block string }{
		{"naïve 日本語 ❤️", "naïve 日本語 ❤️", "naïve 日本語 ❤️"},
		{"a\tb\nc", `a\x09b\x0ac`, "a\tb\nc"},
		{"\x1b[2K\r\b\x7f", `\x1b[2K\x0d\x08\x7f`, `\x1b[2K\x0d\x08\x7f`},
		{"\u009b\u202e\u200b\u2028\u3164", `\u009b\u202e\u200b\u2028\u3164`, `\u009b\u202e\u200b\u2028\u3164`},
		{"\U000e0041\U000e0100", `\U000e0041\U000e0100`, `\U000e0041\U000e0100`},
		{"\x9b\xff", `\x9b\xff`, `\x9b\xff`},
	} {
		if got := Line(tc.text); got != tc.line {
			t.Errorf("Line(%q) = %q, want %q", tc.text, got, tc.line)
		}
		if got := Block(tc.text); got != tc.block {
			t.Errorf("Block(%q) = %q, want %q", tc.text, got, tc.block)
		}
	}
}

func TestTailKeepsOnlyTheEscapedEnd(t *testing.T) {
	var tail Tail
	for _, text := range []string{strings.Repeat("x", 3*tailBytes), "\r\nlast\x1b"} {
		if n, err := tail.Write([]byte(text)); n != len(text) || err != nil {
			t.Fatalf("Write = %d, %v", n, err)
		}
	}
	if got, want := tail.String(), strings.Repeat("x", tailBytes-7)+"\nlast\\x1b"; got != want {
		t.Errorf("kept %d bytes ending %q", len(got), got[len(got)-12:])
	}
}
