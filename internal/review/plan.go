package review

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"agentbox/internal/review/flagged"
)

const maxFiles = 100_000

// plan is what merging a sandbox's branch would do. Diff shows it and Merge
// carries it out, so the two cannot disagree.
type plan struct {
	host, guest tip
	accepted    string
	ahead       int // the guest's commits that the host has not got in any form
	behind      int // the host's commits that the guest lacks
	unrelated   bool
	conflicted  bool
	conflicts   []string
	// The change leads from the host's commit to the merged tree or, if there
	// can be none, from the common ancestor to the guest's commit.
	from, to string
	changes  []change
	findings flagged.Findings
}

// change is a changed file, with the size of the change.
type change struct {
	flagged.Change
	status         byte
	added, removed int
}

func (r Review) plan(ctx context.Context, v view, branch string) (p plan, err error) {
	if p.host, p.guest, err = r.ends(ctx, branch); err != nil {
		return p, err
	}
	if p.accepted, err = r.accepted(ctx, v, p.host, p.guest); err != nil {
		return p, err
	}
	if p.behind, err = v.count(ctx, p.host.id, p.guest.id); err != nil {
		return p, err
	}
	if p.ahead, err = v.count(ctx, p.guest.id, p.host.id, p.accepted); err != nil || p.ahead == 0 {
		return p, err
	}
	if err := v.requireBounded(ctx, p.guest.id); err != nil {
		return p, err
	}
	p.from, p.to = p.host.id, p.guest.id
	if p.behind > 0 {
		if err := p.tryMerge(ctx, v); err != nil {
			return p, err
		}
	}
	if p.changes, err = v.changes(ctx, p.from, p.to); err != nil {
		return p, err
	}
	p.findings, err = r.inspect(ctx, v, p)
	return p, err
}

// tryMerge compares the host with the real result of the merge. A comparison
// with the common ancestor would miss a change that follows a file which the
// host has renamed, or that hides between two common ancestors.
func (p *plan) tryMerge(ctx context.Context, v view) error {
	base, err := v.mergeBase(ctx, p.guest.id, p.host.id, p.accepted)
	if err != nil {
		return err
	}
	if p.unrelated = base == ""; p.unrelated {
		return nil
	}
	tree, conflicts, err := v.merge(ctx, p.host.id, p.guest.id, p.accepted)
	p.to, p.conflicts, p.conflicted = cmp.Or(tree, p.guest.id), conflicts, tree == ""
	if p.conflicted {
		p.from = base
	}
	return err
}

func (v view) changes(ctx context.Context, from, to string) ([]change, error) {
	out, err := v.output(ctx, "diff-tree", "-r", "-z", "--find-renames", "--raw", "--numstat", from, to)
	if err != nil {
		return nil, err
	}
	fields := records(out)
	next := func() (field string) {
		field, fields = fields[0], fields[1:]
		return field
	}
	var changes []change
	for len(fields) > 0 && strings.HasPrefix(fields[0], ":") {
		header := strings.Fields(next()[1:]) // two modes, two ids and a status
		c := change{status: header[4][0]}
		c.Old = flagged.Version{Path: next(), Mode: header[0], ID: header[2]}
		c.New = flagged.Version{Path: c.Old.Path, Mode: header[1], ID: header[3]}
		if c.status == 'R' {
			c.New.Path = next()
		}
		changes = append(changes, c)
	}
	if len(changes) > maxFiles {
		return nil, fmt.Errorf("%w: it touches %d files, and the limit is %d\nhave the agent split it into smaller branches", ErrTooLarge, len(changes), maxFiles)
	}
	for i := range changes {
		counts := strings.SplitN(next(), "\t", 3)
		changes[i].Binary = counts[0] == "-"
		changes[i].added, _ = strconv.Atoi(counts[0])
		changes[i].removed, _ = strconv.Atoi(counts[1])
		if changes[i].status == 'R' {
			fields = fields[2:]
		}
	}
	return changes, nil
}

func (r Review) inspect(ctx context.Context, v view, p plan) (flagged.Findings, error) {
	objects, err := v.openObjects(ctx)
	if err != nil {
		return flagged.Findings{}, err
	}
	defer objects.Close()
	listing, err := v.output(ctx, "ls-tree", "-r", "-z", p.to)
	if err != nil {
		return flagged.Findings{}, err
	}
	input := flagged.Input{Host: r.Repo, Objects: objects}
	for _, record := range records(listing) {
		if entry, isLink := strings.CutPrefix(record, flagged.Link+" blob "); isLink {
			id, path, _ := strings.Cut(entry, "\t")
			input.Links = append(input.Links, flagged.Version{Path: path, Mode: flagged.Link, ID: id})
		}
	}
	for _, c := range p.changes {
		input.Changes = append(input.Changes, c.Change)
	}
	return flagged.Inspect(ctx, input)
}
