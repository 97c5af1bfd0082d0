package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/egress"
	"agentbox/internal/sandbox"
)

// onRule makes a command of the form `NAME <url> [path]`.
func (a *app) onRule(name, short string, run func(ctx context.Context, s sandbox.Sandbox, rule allowlist.Rule, typed string) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " <url> [path]", Short: short, Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			rule, err := allowlist.Parse(args[0])
			if err != nil {
				return usageError{err}
			}
			s, err := a.find(cmd.Context(), optional(args, 1))
			if err != nil {
				return err
			}
			return run(cmd.Context(), s, rule, args[0])
		},
	}
}

func (a *app) allowCommand() *cobra.Command {
	var private bool
	command := a.onRule("allow", "Let this sandbox reach a host", func(ctx context.Context, s sandbox.Sandbox, rule allowlist.Rule, typed string) error {
		if err := s.Allow(ctx, rule, private); err != nil {
			return err
		}
		if egress.NeedsPrivate(rule) && !private {
			a.notef("warning: %s is on a private network, which the built-in backend reaches only with --private", rule)
		}
		if allowlist.DropsPath(typed) {
			a.notef("A rule covers a whole host, so the path was left out.")
		}
		if target, ok := rule.Target(); ok && target.IsLocalhost() {
			return a.printf("Allowed %s for %s, which reaches it as %s:%d.", rule, s.Name, s.Driver.Capabilities().HostAlias, target.Port())
		}
		return a.printf("Allowed %s for %s.", rule, s.Name)
	})
	command.Example = `  agentbox allow https://packages.example/left-pad.tgz
  agentbox allow '*.cdn.example'
  agentbox allow localhost:5432`
	command.Flags().BoolVar(&private, "private", false, "even at an address of a private network")
	return command
}

func (a *app) denyCommand() *cobra.Command {
	command := a.onRule("deny", "Take a host off this sandbox's allowlist", func(ctx context.Context, s sandbox.Sandbox, rule allowlist.Rule, _ string) error {
		result, err := s.Revoke(ctx, rule)
		if err != nil {
			return err
		}
		done := fmt.Sprintf("%s has no rule %s of its own.", s.Name, rule)
		if result.Removed {
			done = fmt.Sprintf("Removed the rule %s from %s.", rule, s.Name)
		}
		if len(result.StillAllowedBy) == 0 {
			return a.printf("%s It is blocked.", done)
		}
		if err := a.printf("%s", done); err != nil {
			return err
		}
		others := make([]string, len(result.StillAllowedBy))
		for i, other := range result.StillAllowedBy {
			others[i] = fmt.Sprintf("%s (%s)", other.Pattern, other.Source)
		}
		fix := "Remove each of those with agentbox deny"
		if result.Override != "" {
			fix = "Override that with: " + result.Override
		}
		return fmt.Errorf("%s is still reachable through %s\n%s", rule, strings.Join(others, ", "), fix)
	})
	command.Example = "  agentbox deny packages.example"
	return command
}

func (a *app) allowlistCommand() *cobra.Command {
	command := a.rulesCommand("allowlist", "List the hosts that this sandbox may reach, and who allowed each", func(rules []driver.Rule) error {
		rows := [][]string{{"RULE", "SOURCE"}}
		for _, rule := range rules {
			rows = append(rows, []string{rule.Pattern, describeSource(rule)})
		}
		return a.table(rows)
	}, func(rule driver.Rule) bool { return rule.Decision != driver.Allow })
	command.Example = "  agentbox allowlist --json"
	return command
}

func (a *app) policyCommand() *cobra.Command {
	command := a.rulesCommand("policy", "Show every network rule that bears on this sandbox", func(rules []driver.Rule) error {
		rows := [][]string{{"DECISION", "RULE", "SOURCE"}}
		for _, rule := range rules {
			rows = append(rows, []string{string(rule.Decision), rule.Pattern, describeSource(rule)})
		}
		return a.table(append(rows, []string{string(driver.Deny), "everything else", "default"}))
	}, func(driver.Rule) bool { return false })
	command.Example = "  agentbox policy"
	return command
}

func (a *app) rulesCommand(name, short string, show func([]driver.Rule) error, hidden func(driver.Rule) bool) *cobra.Command {
	var asJSON bool
	command := a.onSandbox(name, short, func(ctx context.Context, s sandbox.Sandbox) error {
		rules, err := s.Driver.Rules(ctx, s.Name)
		if err != nil {
			return err
		}
		rules = slices.DeleteFunc(rules, hidden)
		if asJSON {
			return printJSON(a.streams, append([]driver.Rule{}, rules...))
		}
		return show(rules)
	})
	jsonFlag(command, &asJSON)
	return command
}

func describeSource(rule driver.Rule) string {
	if rule.Private {
		return rule.Source + ", private networks too"
	}
	return rule.Source
}
