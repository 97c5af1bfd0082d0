// Package briefing writes what a coding agent is told: how its sandbox works,
// and where the project keeps its own instructions.
package briefing

import (
	_ "embed"
	"strings"

	"agentbox/internal/safetext"
)

//go:embed briefing.md
var text string

// Sandbox holds the facts that differ from one briefing to another.
type Sandbox struct {
	// Workspace is the clone's path in the guest.
	Workspace string
	// LiveMount is where the guest can read the host's project folder, if it can.
	LiveMount string
	// HostAlias is the name by which the guest reaches an allowed port of the host, if it can.
	HostAlias string
}

// Text returns the briefing for a sandbox, as Markdown.
func Text(sandbox Sandbox) string {
	visibility := "Only the project's committed branches and tags. Ignored and uncommitted files (such as `.env`), stashes,\n" +
		"SSH keys and other projects are not here. If you need such a file, ask the user."
	if sandbox.LiveMount != "" {
		visibility = "The host's project folder is mounted read-only at `" + safetext.Line(sandbox.LiveMount) + "`, with its uncommitted and\n" +
			"ignored files. Work in the clone, and never copy a secret from there. If the clone has no `" + ProjectFile + "`,\n" +
			"look for one there."
	}
	services := ""
	if sandbox.HostAlias != "" {
		services = "\n`localhost` is this machine. For a service on the host, ask for `agentbox allow localhost:PORT`, then connect to\n" +
			"`" + safetext.Line(sandbox.HostAlias) + ":PORT`.\n"
	}
	return strings.NewReplacer(
		"{workspace}", safetext.Line(sandbox.Workspace), "{visibility}", visibility, "{services}", services,
	).Replace(text)
}
