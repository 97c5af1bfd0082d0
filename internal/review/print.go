package review

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"agentbox/internal/project"
)

// style is a terminal's code for a colour or a weight.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

type printer struct {
	*bufio.Writer // keeps the first error for Flush
	color         bool
}

func (p printer) line(s style, format string, args ...any) {
	if p.color && s != plain {
		format = "\x1b[" + string(s) + "m" + format + "\x1b[m"
	}
	fmt.Fprintf(p, format+"\n", args...)
}

// WriteJSON writes the report as one JSON object.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the commits, a summary, and then the patch.
func (r Report) WriteText(w io.Writer, color bool) error {
	p := printer{bufio.NewWriter(w), color}
	if r.Ahead == 0 {
		p.line(plain, "No new commits on %s in sandbox %s.", r.Branch, r.Sandbox)
	} else {
		r.writeCommits(p)
		r.writeFiles(p)
	}
	if len(r.Flags) > 0 {
		p.line(bold, "\nRead with care; these can act on your machine:")
	}
	for _, flag := range r.Flags {
		p.line(yellow, "  ! %s", flag)
	}
	for _, note := range r.notes() {
		p.line(plain, "\n%s", note)
	}
	r.writePatch(p)
	return p.Flush()
}

func (r Report) writeCommits(p printer) {
	p.line(bold, "%s on %s in sandbox %s, not on your %s:", counted(r.Ahead, "commit"), r.Branch, r.Sandbox, r.HostBranch)
	if unlisted := r.Ahead - len(r.Commits); unlisted > 0 {
		p.line(plain, "  (%s not listed)", counted(unlisted, "older commit"))
	}
	for _, commit := range r.Commits {
		p.line(yellow, "  %s %s", short(commit.ID), commit.Subject)
		if r.stat {
			continue
		}
		// The bar keeps a message from passing for a part of the report.
		p.line(plain, "    | %s, %s", commit.Author, commit.Date)
		for line := range strings.Lines(commit.Body) {
			p.line(plain, "%s", strings.TrimRight("    | "+line, " \n"))
		}
	}
}

func (r Report) writeFiles(p printer) {
	var added, removed int
	for _, file := range r.Files {
		added, removed = added+file.Added, removed+file.Removed
	}
	p.line(bold, "\n%s changed, +%d -%d", counted(len(r.Files), "file"), added, removed)
	for _, file := range r.Files {
		size, name := fmt.Sprintf("+%d -%d", file.Added, file.Removed), file.Path
		if file.Binary {
			size = "binary"
		}
		if file.OldPath != "" {
			name = file.OldPath + " -> " + file.Path
		}
		p.line(plain, "  %-8s %11s  %s", file.Status, size, name)
	}
}

func (r Report) notes() (notes []string) {
	if r.Accepted != "" {
		notes = append(notes, fmt.Sprintf("Your %s already has the work up to %s, squashed or rewritten.", r.HostBranch, short(r.Accepted)))
	}
	switch {
	case r.Unrelated:
		notes = append(notes, fmt.Sprintf("The branch shares no history with your %s, so this compares their files as they are.", r.HostBranch))
	case len(r.Conflicts) > 0:
		notes = append(notes, fmt.Sprintf("The branch conflicts with your %s in: %s\nReplay it on your commits with: agentbox sync --rebase", r.HostBranch, project.Few(r.Conflicts)))
	case r.Ahead > 0 && r.Behind > 0:
		notes = append(notes, fmt.Sprintf("The branches have diverged: your %s has %s of its own.\nMerge with --no-ff or --squash, or first run: agentbox sync --rebase", r.HostBranch, counted(r.Behind, "commit")))
	}
	if len(r.OtherBranches) > 0 {
		notes = append(notes, otherWork("", r.OtherBranches))
	}
	if len(r.Unsaved) > 0 {
		notes = append(notes, "Not committed to a branch in the sandbox, so not shown:\n  "+strings.Join(r.Unsaved, "\n  "))
	}
	if r.Truncated {
		notes = append(notes, fmt.Sprintf("The patch below is incomplete: it stops at %d MiB.", maxPatch>>20))
	}
	return notes
}

// otherWork is empty if there is none, and otherwise follows the prefix.
func otherWork(prefix string, branches []UnmergedBranch) string {
	if len(branches) == 0 {
		return ""
	}
	lines := []string{prefix + "Other new work in the sandbox (see it with: agentbox diff . BRANCH):"}
	for _, branch := range branches {
		lines = append(lines, branch.String())
	}
	return strings.Join(lines, "\n  ")
}

func (r Report) writePatch(p printer) {
	if r.Patch != "" {
		p.line(plain, "")
	}
	inHunk := false
	for line := range strings.Lines(r.Patch) {
		s := plain
		switch {
		case strings.HasPrefix(line, "@@"):
			s, inHunk = cyan, true
		case !inHunk || strings.HasPrefix(line, "diff "):
			s, inHunk = bold, false
		case line[0] == '+':
			s = green
		case line[0] == '-':
			s = red
		}
		p.line(s, "%s", strings.TrimSuffix(line, "\n"))
	}
}
