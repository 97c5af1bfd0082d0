package main

import (
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/activity"
	"agentbox/internal/safetext"
)

// watcher names slow steps to a person, and with --verbose every program that runs.
func (a *app) watcher() activity.Watcher {
	var watcher activity.Watcher
	if isTerminal(a.err) {
		watcher.Slow = func(step string) { a.notef("%s...", safetext.Line(step)) }
	}
	if a.verbose {
		watcher.Command = func(machine string, args []string) {
			a.notef("%s", safetext.Line(strings.TrimSpace(machine+" + "+shellquote.Join(args...))))
		}
	}
	return watcher
}
