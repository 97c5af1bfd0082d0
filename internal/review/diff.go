package review

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/safetext"
)

const (
	reportVersion = 1
	maxPatch      = 32 << 20
	maxListed     = 1000 // commits
)

// DiffOptions chooses what Diff reports.
type DiffOptions struct {
	Branch string // the sandbox's; by default, the name of the host's current one
	Stat   bool   // leave out the patch
}

// Report is what a merge would bring. All its text is escaped and safe to print.
type Report struct {
	Version    int    `json:"version"`
	Sandbox    string `json:"sandbox"`
	Branch     string `json:"branch"`
	Commit     string `json:"commit"`
	HostBranch string `json:"host_branch"`
	HostCommit string `json:"host_commit"`
	// Accepted is the last commit that the host holds in another form.
	Accepted string `json:"accepted,omitempty"`
	// Ahead counts the new commits, and Behind the host's that the branch lacks.
	Ahead  int `json:"ahead"`
	Behind int `json:"behind"`
	// Unrelated says that the two branches share no commit.
	Unrelated bool     `json:"unrelated"`
	Conflicts []string `json:"conflicts"`
	Commits   []Commit `json:"commits"` // the newest 1,000, oldest first
	Files     []File   `json:"files"`
	Flags     []Flag   `json:"flags"`
	Patch     string   `json:"patch,omitempty"`
	// Truncated says that the patch passed 32 MiB and ends there.
	Truncated     bool             `json:"truncated"`
	OtherBranches []UnmergedBranch `json:"other_branches"`
	Unsaved       []string         `json:"unsaved"`

	stat     bool
	flagKeys []string
}

// Commit is one of the sandbox's commits. Its author is whoever the guest says.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Date    string `json:"date"`
	Subject string `json:"subject"`
	Body    string `json:"body,omitempty"`
}

// File is a changed file. Status is added, deleted, modified or renamed.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path,omitempty"`
	Status  string `json:"status"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
}

// Flag points at a change that can act on the host.
type Flag struct {
	Path   string `json:"path"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

func (f Flag) String() string { return f.Path + ": " + f.Reason }

// Diff reports what merging a saved branch into the host's HEAD would change.
// Call MarkReviewed once the report has been shown.
func (r Review) Diff(ctx context.Context, options DiffOptions) (Report, error) {
	v, err := r.openView(ctx)
	if err != nil {
		return Report{}, err
	}
	defer v.close()
	p, err := r.plan(ctx, v, options.Branch)
	if err != nil {
		return Report{}, err
	}
	report := Report{
		Version: reportVersion, Sandbox: r.Sandbox, Branch: p.guest.String(), Commit: p.guest.id,
		HostBranch: p.host.String(), HostCommit: p.host.id, Accepted: p.accepted,
		Ahead: p.ahead, Behind: p.behind, Unrelated: p.unrelated, Conflicts: escapeLines(p.conflicts),
		Files: []File{}, Flags: []Flag{}, Unsaved: []string{}, stat: options.Stat,
	}
	for _, c := range p.changes {
		report.Files = append(report.Files, c.file())
	}
	for _, flag := range p.findings.Flags {
		report.Flags = append(report.Flags, Flag{Path: safetext.Line(flag.Path), Rule: flag.Rule, Reason: flag.Reason})
		report.flagKeys = append(report.flagKeys, flag.Key)
	}
	if report.Commits, err = v.commits(ctx, p); err != nil {
		return Report{}, err
	}
	if report.OtherBranches, err = r.unmerged(ctx, v, p.guest.name); err != nil {
		return Report{}, err
	}
	if options.Stat || len(p.changes) == 0 {
		return report, nil
	}
	patch, err := v.patch(ctx, p)
	if report.Truncated = errors.Is(err, ErrTooLarge); err != nil && !report.Truncated {
		return Report{}, err
	}
	report.Patch = safetext.Block(patch)
	return report, nil
}

// AddUnsaved describes the guest's work that is in no branch, a line each.
func (r *Report) AddUnsaved(lines []string) { r.Unsaved = append(r.Unsaved, escapeLines(lines)...) }

func escapeLines(lines []string) []string {
	escaped := []string{}
	for _, line := range lines {
		escaped = append(escaped, safetext.Line(line))
	}
	return escaped
}

func (c change) file() File {
	file := File{Path: safetext.Line(c.New.Path), Status: "modified", Added: c.added, Removed: c.removed, Binary: c.Binary}
	switch c.status {
	case 'A':
		file.Status = "added"
	case 'D':
		file.Status = "deleted"
	case 'R':
		file.Status, file.OldPath = "renamed", safetext.Line(c.Old.Path)
	}
	return file
}

func (v view) commits(ctx context.Context, p plan) ([]Commit, error) {
	out, err := v.revList(ctx, p.guest.id, []string{p.host.id, p.accepted}, "--topo-order", "--reverse",
		"--max-count="+strconv.Itoa(maxListed), "--no-commit-header", "--format=%H%x00%an <%ae>%x00%aI%x00%s%x00%b%x00")
	commits := []Commit{}
	for fields := strings.Split(out, "\x00"); len(fields) > 5; fields = fields[5:] {
		commits = append(commits, Commit{
			ID: safetext.Line(strings.TrimSpace(fields[0])), Author: safetext.Line(fields[1]), Date: safetext.Line(fields[2]),
			Subject: safetext.Line(fields[3]), Body: safetext.Block(strings.Trim(fields[4], "\n")),
		})
	}
	return commits, err
}

// patch puts first the files that are text although Git takes them for binary.
func (v view) patch(ctx context.Context, p plan) (string, error) {
	diff := []string{"diff-tree", "-r", "--patch", "--find-renames", p.from, p.to}
	var only, others []string
	for _, path := range p.findings.DisguisedText {
		only, others = append(only, ":(literal)"+path), append(others, ":(literal,exclude)"+path)
	}
	var disguised string
	if len(only) > 0 {
		var err error
		if disguised, err = outputUpTo(maxPatch, v.command(ctx, slices.Concat(diff, []string{"--text", "--"}, only)...)); err != nil {
			return disguised, err
		}
	}
	rest, err := outputUpTo(maxPatch-len(disguised), v.command(ctx, slices.Concat(diff, []string{"--"}, others)...))
	return disguised + rest, err
}
