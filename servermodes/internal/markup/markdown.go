package markup

import (
	"bufio"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extensionast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	// The parser is quadratic on some input, so longer text is shown as it is.
	maxMarkdownBytes = 64 << 10
	maxIndent        = 8
	quote            = "blockquote"
)

// Markdown formats an agent's answer. HTML in it stays text.
func Markdown(source string) Text {
	if len(source) > maxMarkdownBytes {
		return Plain(source)
	}
	c := converter{source: []byte(Plain(source).String())}
	c.blocks(newParser().Parse(text.NewReader(c.source)), nil, "\n\n")
	return c.out
}

// newParser has CommonMark's parsers, less the two for HTML, and strikethrough.
func newParser() parser.Parser {
	isHTML := func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser() || p.Value == parser.NewRawHTMLParser()
	}
	return parser.NewParser(
		parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), isHTML)...),
		parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), isHTML)...),
		parser.WithInlineParsers(util.Prioritized(extension.NewStrikethroughParser(), 500)),
	)
}

type converter struct {
	source []byte
	out    Text
	depth  int
}

func (c *converter) write(text string, tags []string) {
	if last := len(c.out) - 1; last >= 0 && len(c.out[last].text) < maxUnits && slices.Equal(c.out[last].tags, tags) {
		c.out[last].text += text
	} else if text != "" {
		c.out = append(c.out, span{text, tags})
	}
}

// with adds a tag, unless one of its kind is open: Telegram nests no quotes or links.
func with(tags []string, tag string) []string {
	name, _, _ := strings.Cut(tag, " ")
	if slices.ContainsFunc(tags, func(open string) bool { return open == name || strings.HasPrefix(open, name+" ") }) {
		return tags
	}
	return append(slices.Clip(tags), tag)
}

// asCode drops the styles, which Telegram does not allow round code.
func asCode(tags []string, code ...string) []string {
	if slices.Contains(tags, quote) {
		return append([]string{quote}, code...)
	}
	return code
}

func (c *converter) blocks(parent ast.Node, tags []string, gap string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node != parent.FirstChild() {
			c.write(gap, tags)
		}
		c.block(node, tags)
	}
}

func (c *converter) block(node ast.Node, tags []string) {
	switch n := node.(type) {
	case *ast.Heading:
		c.inlines(n, with(tags, "b"))
	case *ast.Blockquote:
		c.blocks(n, with(tags, quote), "\n\n")
	case *ast.ThematicBreak:
		c.write("———", tags)
	case *ast.FencedCodeBlock:
		code := []string{"pre"}
		if language := n.Language(c.source); len(language) > 0 {
			code = append(code, `code class="language-`+html.EscapeString(fmt.Sprintf("%.30s", language))+`"`)
		}
		c.write(c.lines(n), asCode(tags, code...))
	case *ast.CodeBlock:
		c.write(c.lines(n), asCode(tags, "pre"))
	case *ast.List:
		c.list(n, tags)
	default:
		// Telegram has no tables, but their columns line up in a fixed font.
		if lines := c.lines(n); strings.HasPrefix(lines, "|") && strings.Contains(lines, "\n|") {
			c.write(lines, asCode(tags, "pre"))
		} else {
			c.inlines(n, tags)
		}
	}
}

func (c *converter) lines(node ast.Node) string {
	return strings.TrimRight(string(node.Lines().Value(c.source)), "\n")
}

func (c *converter) list(list *ast.List, tags []string) {
	indent, number := strings.Repeat("  ", min(c.depth, maxIndent)), list.Start
	c.depth++
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if item != list.FirstChild() {
			c.write("\n", tags)
		}
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", number)
		}
		number++
		c.write(indent+marker, tags)
		c.blocks(item, tags, "\n")
	}
	c.depth--
}

func (c *converter) inlines(parent ast.Node, tags []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			if n.IsRaw() {
				c.write(string(n.Value(c.source)), tags)
			} else {
				c.write(unescape(n.Value(c.source)), tags)
			}
			if n.SoftLineBreak() || n.HardLineBreak() {
				c.write("\n", tags)
			}
		case *ast.CodeSpan:
			if slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "a ") }) {
				c.inlines(n, tags)
			} else {
				c.inlines(n, asCode(tags, "code"))
			}
		case *ast.Emphasis:
			c.inlines(n, with(tags, []string{"i", "b"}[n.Level-1]))
		case *extensionast.Strikethrough:
			c.inlines(n, with(tags, "s"))
		case *ast.Link:
			c.link(n, unescape(n.Destination), tags)
		case *ast.Image:
			c.link(n, unescape(n.Destination), tags)
		case *ast.AutoLink:
			c.write(string(n.Label(c.source)), tags)
		default:
			c.inlines(n, tags)
		}
	}
}

// link writes out any address that is not on the web, such as a file's.
func (c *converter) link(node ast.Node, address string, tags []string) {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http") && node.HasChildren() {
		c.inlines(node, with(tags, `a href="`+html.EscapeString(address)+`"`))
		return
	}
	c.inlines(node, tags)
	c.write(" ("+address+")", tags)
}

// unescape resolves Markdown's backslashes and character references.
func unescape(source []byte) string {
	var escaped strings.Builder
	buffer := bufio.NewWriterSize(&escaped, len(source))
	markdownhtml.DefaultWriter.Write(buffer, source)
	_ = buffer.Flush() // A strings.Builder never fails.
	return html.UnescapeString(escaped.String())
}
