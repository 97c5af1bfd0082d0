package faketelegram

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxTextUnits = 4096
	maxEntities  = 100
)

// Render returns the text that a message shows, or why Telegram would refuse or
// mangle it. It is at least as strict as the Bot API's documentation.
func Render(text string, isHTML bool) (shown string, err error) {
	if !utf8.ValidString(text) {
		return "", errors.New("strings must be encoded in UTF-8")
	}
	if isHTML {
		if text, err = stripTags(text); err != nil {
			return "", fmt.Errorf("can't parse entities: %w", err)
		}
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", errors.New("message text is empty")
	case len(utf16.Encode([]rune(text))) > maxTextUnits:
		return "", errors.New("message is too long")
	}
	return text, nil
}

// Telegram's HTML is XML with a few tags: balanced, and with XML's named entities only.
func stripTags(html string) (string, error) {
	// Telegram takes the characters that XML forbids.
	html = strings.Map(func(r rune) rune {
		if (r < ' ' && r != '\n' && r != '\t') || r == 0xFFFE || r == 0xFFFF {
			return ' '
		}
		return r
	}, html)
	var text strings.Builder
	var open []string
	for decoder, entities := xml.NewDecoder(strings.NewReader(html)), 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.StartElement:
			if err := checkTag(token, open); err != nil {
				return "", err
			}
			if entities++; entities > maxEntities {
				return "", errors.New("too many entities")
			}
			open = append(open, token.Name.Local)
		default:
			return "", errors.New("unsupported start tag")
		}
	}
}

func checkTag(tag xml.StartElement, open []string) error {
	name := tag.Name.Local
	attribute, known := map[string]string{"b": "", "i": "", "u": "", "s": "", "pre": "", "blockquote": "", "a": "href", "code": "class"}[name]
	if !known || slices.ContainsFunc(tag.Attr, func(a xml.Attr) bool { return a.Name.Local != attribute }) {
		return fmt.Errorf("unsupported start tag %q", name)
	}
	for _, outer := range open {
		allowed := outer != name
		switch {
		case outer == "pre":
			allowed = name == "code"
		case outer == "code":
			allowed = false
		case name == "code" || name == "pre":
			allowed = outer == "blockquote"
		}
		if !allowed {
			return fmt.Errorf("%q cannot be inside %q", name, outer)
		}
	}
	return nil
}
