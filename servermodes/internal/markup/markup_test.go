package markup_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"agentbox/internal/faketelegram"
	"agentbox/servermodes/internal/markup"
)

func TestMarkdownBecomesTelegramHTML(t *testing.T) {
	for source, want := range map[string]string{
		"**bold** *italic* ~~gone~~ `a<b`":      "<b>bold</b> <i>italic</i> <s>gone</s> <code>a&lt;b</code>",
		"# Title\n\ntext":                       "<b>Title</b>\n\ntext",
		"```go\nif a < b && c {}\n```":          `<pre><code class="language-go">if a &lt; b &amp;&amp; c {}</code></pre>`,
		"- one\n  - two\n\n3. three":            "• one\n  • two\n\n3. three",
		"> a\n> > b":                            "<blockquote>a\n\nb</blockquote>",
		"**use `x`**":                           "<b>use </b><code>x</code>",
		"snake_case_name and 2 * 3 * 4":         "snake_case_name and 2 * 3 * 4",
		"<script>x</script> Vec<String>":        "&lt;script&gt;x&lt;/script&gt; Vec&lt;String&gt;",
		`[site](https://a.example/?a=1&b="2")`:  `<a href="https://a.example/?a=1&amp;b=&#34;2&#34;">site</a>`,
		"[me](tg://user?id=1) [file](src/a.go)": "me (tg://user?id=1) file (src/a.go)",
		"| a | b |\n|---|---|\n| 1 | 2 |":       "<pre>| a | b |\n|---|---|\n| 1 | 2 |</pre>",
		"```\"><b>\ncode\n```":                  `<pre><code class="language-&#34;&gt;&lt;b&gt;">code</code></pre>`,
	} {
		if got := markup.Markdown(source).HTML(); got != want {
			t.Errorf("%q:\n got %q\nwant %q", source, got, want)
		}
	}
}

func TestSplitPrefersLineEndsAndReopensTags(t *testing.T) {
	parts := markup.Markdown("```\n" + strings.Repeat("a line of code\n", 400) + "```").Split()
	if len(parts) != 2 {
		t.Fatalf("got %d messages", len(parts))
	}
	for _, part := range parts {
		if html := part.HTML(); !strings.HasPrefix(html, "<pre>a line") || !strings.HasSuffix(html, "</pre>") {
			t.Errorf("a message is %.20q ... %q", html, html[len(html)-20:])
		}
	}
}

func TestAnyMarkdownGivesMessagesThatTelegramTakes(t *testing.T) {
	pieces := []string{
		"*", "**", "_", "~~", "`", "```", "\n```go\n", "\n", "\n\n", "\n> ", "\n- ", "\n  1. ", "\n# ", "\n|", "    ", " ", "\\", "[", "]", "![",
		"](https://a.example/?a&b)", "<", ">", "&", "&amp;", "&#0;", "</b>", `"`, "word", "\xff", "😀", "<https://a.example>",
		strings.Repeat("😀", 700), strings.Repeat("**b** x ", 40),
	}
	random := rand.New(rand.NewPCG(1, 2))
	letters := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for range 1000 {
		var source, shown strings.Builder
		for range random.IntN(120) {
			source.WriteString(pieces[random.IntN(len(pieces))])
		}
		text := markup.Markdown(source.String())
		for _, part := range text.Split() {
			rendered, err := faketelegram.Render(part.HTML(), true)
			if err != nil {
				t.Fatalf("%v\nsource: %q\nmessage: %q", err, source.String(), part.HTML())
			}
			shown.WriteString(rendered)
		}
		if letters(shown.String()) != letters(text.String()) {
			t.Fatalf("text was lost from %q", source.String())
		}
	}
}
