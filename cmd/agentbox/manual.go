package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"agentbox/internal/version"
)

// writeShareCommand is how install.sh gets the man pages and the completions.
func writeShareCommand() *cobra.Command {
	return &cobra.Command{
		Use: "write-share DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return writeShare(cmd.Root(), args[0]) },
	}
}

func writeShare(root *cobra.Command, share string) error {
	for file, write := range map[string]func(io.Writer) error{
		"bash-completion/completions/agentbox":    func(w io.Writer) error { return root.GenBashCompletionV2(w, true) },
		"zsh/site-functions/_agentbox":            root.GenZshCompletion,
		"fish/vendor_completions.d/agentbox.fish": func(w io.Writer) error { return root.GenFishCompletion(w, true) },
	} {
		if err := writeFile(filepath.Join(share, file), write); err != nil {
			return err
		}
	}
	return writePages(root, filepath.Join(share, "man", "man1"))
}

func writePages(root *cobra.Command, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root.DisableAutoGenTag = true
	escapeMarkdown(root)
	return doc.GenManTree(root, &doc.GenManHeader{Source: "agentbox " + version.Release, Manual: "agentbox"}, dir)
}

// escapeMarkdown keeps "<url>" in the pages, whose generator would drop it as HTML.
func escapeMarkdown(command *cobra.Command) {
	escape := strings.NewReplacer("<", `\<`, ">", `\>`)
	command.Use, command.Long = escape.Replace(command.Use), escape.Replace(command.Long)
	for _, member := range command.Commands() {
		escapeMarkdown(member)
	}
}

func writeFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
