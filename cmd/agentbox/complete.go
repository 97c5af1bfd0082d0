package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/review"
	"agentbox/internal/sandbox"
)

// completionLimit keeps a stuck backend from freezing the user's shell.
const completionLimit = 3 * time.Second

// plainWord is what every shell's completion inserts without acting on it.
// Branches and blocked hosts are named by the guest.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./:@+=,-]*$`)

// choices lists the words that may follow the arguments typed so far.
type choices func(ctx context.Context, typed []string) ([]string, error)

// offer completes the argument at a position from list, and any later one as a folder.
func offer(position int, list choices) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(typed) > position {
			return folders(cmd, typed, prefix)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		words, _ := list(ctx, typed) // The command itself will report the failure.
		return slices.DeleteFunc(words, func(word string) bool {
			return !plainWord.MatchString(word) || !strings.HasPrefix(word, prefix)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func folders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// addCompletions reads each command's usage line for what its arguments are.
func (a *app) addCompletions(command *cobra.Command) {
	name, arguments, _ := strings.Cut(command.Use, " ")
	switch {
	case arguments == "[path]":
		command.ValidArgsFunction = folders
	case arguments == "[path] [branch]":
		command.ValidArgsFunction = a.pathOrBranch
	case name == "allow":
		command.ValidArgsFunction = offer(0, a.blockedHosts)
	case name == "deny":
		command.ValidArgsFunction = offer(0, a.allowedHosts)
	case name == "forget":
		command.ValidArgsFunction = offer(0, a.sandboxNames)
	case command.CommandPath() == "agentbox template rm", command.CommandPath() == "agentbox template export":
		command.ValidArgsFunction = offer(0, a.templateNames)
	case arguments == "" && !command.HasSubCommands():
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	if command.Flags().Lookup("branch") != nil {
		// It fails only for a flag that is missing or has a function already.
		_ = command.RegisterFlagCompletionFunc("branch", offer(1, a.branches))
	}
	for _, member := range command.Commands() {
		a.addCompletions(member)
	}
}

func (a *app) pathOrBranch(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
	branches, directive := offer(1, a.branches)(cmd, typed, prefix)
	if len(branches) == 0 && len(typed) == 0 {
		return folders(cmd, typed, prefix)
	}
	return branches, directive
}

// branches are those that the last fetch saved: completion never asks the guest.
func (a *app) branches(ctx context.Context, typed []string) ([]string, error) {
	s, err := a.find(ctx, optional(typed, 0))
	if err != nil {
		return nil, err
	}
	unmerged, err := s.Review().Unmerged(ctx)
	return wordsOf(unmerged, func(b review.UnmergedBranch) string { return b.Name }), err
}

func (a *app) blockedHosts(ctx context.Context, _ []string) ([]string, error) {
	s, err := a.find(ctx, "")
	if err != nil {
		return nil, err
	}
	denials, err := s.Driver.Denials(ctx, s.Name, time.Time{})
	return wordsOf(denials, func(d driver.Denial) string { return d.Host }), err
}

func (a *app) allowedHosts(ctx context.Context, _ []string) ([]string, error) {
	s, err := a.find(ctx, "")
	if err != nil {
		return nil, err
	}
	rules, err := s.Driver.Rules(ctx, s.Name)
	rules = slices.DeleteFunc(rules, func(r driver.Rule) bool { return r.Decision != driver.Allow })
	return wordsOf(rules, func(r driver.Rule) string { return r.Pattern }), err
}

func (a *app) sandboxNames(ctx context.Context, _ []string) ([]string, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	rows, err := manager.List(ctx)
	rows = slices.DeleteFunc(rows, func(r sandbox.Row) bool { return !r.Registered })
	return wordsOf(rows, func(r sandbox.Row) string { return r.Name }), err
}

func (a *app) templateNames(ctx context.Context, _ []string) ([]string, error) {
	manager, err := a.manager()
	if err != nil {
		return nil, err
	}
	stored, err := manager.Default.Templates(ctx)
	return wordsOf(stored, func(t driver.Template) string { return t.Name }), err
}

func wordsOf[T any](items []T, word func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}
