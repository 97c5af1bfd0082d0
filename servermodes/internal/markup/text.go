// Package markup turns Markdown into messages in Telegram's subset of HTML.
package markup

import (
	"html"
	"slices"
	"strings"
	"unicode/utf16"
)

const (
	// Telegram counts UTF-16 units, after it has taken the tags out.
	maxUnits = 4096
	// Telegram drops the formatting of entities past the hundredth.
	maxEntities = 100
)

// span is text under opening tags, such as `b` or `a href="..."`, outermost first.
type span struct {
	text string
	tags []string
}

// Text is formatted text. Join two with append.
type Text []span

// Plain is text that is shown as it is.
func Plain(text string) Text { return Text{{text: strings.ToValidUTF8(text, "\uFFFD")}} }

// Bold is Plain in bold.
func Bold(text string) Text { return Text{{Plain(text)[0].text, []string{"b"}}} }

// String is the text without its formatting.
func (t Text) String() string {
	var all strings.Builder
	for _, s := range t {
		all.WriteString(s.text)
	}
	return all.String()
}

// Split cuts the text into messages, at line ends where it can. None is blank.
func (t Text) Split() (messages []Text) {
	for len(t) > 0 {
		var head Text
		head, t = t.cut(t.firstMessageLength())
		if strings.TrimSpace(head.String()) != "" {
			messages = append(messages, head)
		}
	}
	return messages
}

// firstMessageLength is in bytes.
func (t Text) firstMessageLength() int {
	var length, units, entities, lineEnd, wordEnd int
	best := func() int {
		for _, end := range []int{lineEnd, wordEnd} {
			if end > length/4 {
				return end
			}
		}
		return length
	}
	for _, s := range t {
		if entities += len(s.tags); entities > maxEntities {
			return best()
		}
		for _, r := range s.text {
			if units += utf16.RuneLen(r); units > maxUnits {
				return best()
			}
			length += len(string(r))
			switch r {
			case '\n':
				lineEnd = length
			case ' ':
				wordEnd = length
			}
		}
	}
	return length
}

func (t Text) cut(length int) (head, tail Text) {
	for i, s := range t {
		if len(s.text) > length {
			if length > 0 {
				head = append(head, span{s.text[:length], s.tags})
			}
			return head, slices.Concat(Text{{s.text[length:], s.tags}}, t[i+1:])
		}
		head, length = append(head, s), length-len(s.text)
	}
	return head, nil
}

// HTML has balanced tags, and no character of the text is markup in it.
func (t Text) HTML() string {
	var out strings.Builder
	var open []string
	for _, s := range slices.Concat(t, Text{{}}) {
		for len(open) > len(s.tags) || !slices.Equal(open, s.tags[:len(open)]) {
			name, _, _ := strings.Cut(open[len(open)-1], " ")
			out.WriteString("</" + name + ">")
			open = open[:len(open)-1]
		}
		for _, tag := range s.tags[len(open):] {
			out.WriteString("<" + tag + ">")
		}
		open = s.tags
		out.WriteString(html.EscapeString(s.text))
	}
	return out.String()
}
