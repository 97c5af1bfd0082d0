package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
)

func visit(command *cobra.Command, see func(*cobra.Command)) {
	for _, member := range command.Commands() {
		if !member.Hidden {
			see(member)
			visit(member, see)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// checkCommands finds each agentbox command in text, and has its words and flags parsed.
func checkCommands(t *testing.T, source, text string) {
	t.Helper()
	for _, found := range regexp.MustCompile("(?m)(?:^ *|`|\\$ |\\| )agentbox ([a-z](?:'[^'\n]*'|[^`#|<>\n])*)").FindAllStringSubmatch(text, -1) {
		words, err := shellquote.Split(found[1])
		if err != nil {
			t.Errorf("%s: %s: %v", source, found[1], err)
			continue
		}
		command, rest, err := new(app).rootCommand().Find(words)
		if err == nil && command.HasSubCommands() && command.Args != nil {
			err = command.ValidateArgs(rest)
		}
		if err == nil && !command.DisableFlagParsing {
			command.InitDefaultHelpFlag()
			err = command.ParseFlags(rest)
		}
		// Prose may name a flag without its value.
		if err != nil && !strings.Contains(err.Error(), "needs an argument") {
			t.Errorf("%s: agentbox %s: %v", source, found[1], err)
		}
	}
}

func TestEveryCommandHasAnExampleAndAPlaceInTheManual(t *testing.T) {
	listed := read(t, "../../docs/commands.md")
	visit(new(app).rootCommand(), func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		checkCommands(t, command.CommandPath(), command.Example)
		if !command.Parent().HasParent() && !strings.Contains(listed, "`"+command.Name()+"`") {
			t.Errorf("docs/commands.md lacks %s", command.Name())
		}
	})
}

func TestTheManualsCommandsAndLinksExist(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	readme, code := read(t, "../../README.md"), regexp.MustCompile("(?s)```(?:sh|console)\n.*?```|`[^`\n]+`")
	for _, page := range append(pages, "../../README.md") {
		text := read(t, page)
		checkCommands(t, page, strings.Join(code.FindAllString(text, -1), "\n"))
		if name := strings.TrimPrefix(page, "../../"); name != "README.md" && !strings.Contains(readme, "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := text
			if link[1] != "" {
				target = read(t, filepath.Join(filepath.Dir(page), link[1]))
			}
			if link[2] != "" && !slices.Contains(anchors(target), link[2]) {
				t.Errorf("%s: no heading answers to %s", page, link[0])
			}
		}
	}
}

func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
