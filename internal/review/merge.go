package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

// Mode is how a branch joins the host's.
type Mode int

// The modes of a merge.
const (
	FastForward   Mode = iota
	NoFastForward      // a merge commit
	Squash             // one new commit with all the changes
)

// MergeOptions chooses what Merge takes, and how.
type MergeOptions struct {
	Branch string // the sandbox's; by default, the name of the host's current one
	Mode   Mode
	// Yes accepts flagged changes that no diff has shown.
	Yes bool
	// Confirm asks about them instead. It is nil without a terminal.
	Confirm func(question string) (bool, error)
}

// Merged is a merge that succeeded. Its text is escaped.
type Merged struct {
	Branch, HostBranch string
	Mode               Mode
	Commits            int    // zero if there was nothing to merge
	Head               string // the host's commit now
	Warnings           []string
	// Elsewhere is the sandbox's other work, if there was nothing to merge.
	Elsewhere []UnmergedBranch
}

func (m Merged) String() string {
	commits := counted(m.Commits, "commit")
	var text string
	switch {
	case m.Commits == 0:
		text = fmt.Sprintf("Already up to date: your %s has all the work on the sandbox's %s.", m.HostBranch, m.Branch) + otherWork("\n", m.Elsewhere)
	case m.Mode == Squash:
		text = fmt.Sprintf("Squashed %s from the sandbox's %s into %s as %s.", commits, m.Branch, m.HostBranch, short(m.Head))
	case m.Mode == NoFastForward:
		text = fmt.Sprintf("Merged %s from the sandbox's %s into %s with merge commit %s.", commits, m.Branch, m.HostBranch, short(m.Head))
	default:
		text = fmt.Sprintf("Merged %s from the sandbox's %s: fast-forwarded %s to %s.", commits, m.Branch, m.HostBranch, short(m.Head))
	}
	return strings.Join(append([]string{text}, m.Warnings...), "\nwarning: ")
}

// Merge brings a saved branch into the host's current one. If it fails, the
// host's branch, index and files are as they were.
func (r Review) Merge(ctx context.Context, options MergeOptions) (Merged, error) {
	if _, err := (project.Project{Dir: r.Repo.Dir}).Branch(ctx); err != nil {
		return Merged{}, err
	}
	v, err := r.openView(ctx)
	if err != nil {
		return Merged{}, err
	}
	defer v.close()
	p, err := r.plan(ctx, v, options.Branch)
	if err != nil {
		return Merged{}, err
	}
	merged := Merged{Branch: p.guest.String(), HostBranch: p.host.String(), Mode: options.Mode, Commits: p.ahead, Head: p.host.id}
	if p.ahead == 0 {
		merged.Elsewhere, err = r.unmerged(ctx, v, p.guest.name)
		return merged, err
	}
	stored, err := r.readRecord()
	if err != nil {
		return Merged{}, err
	}
	_, reviewed := stored.Branches[p.guest.String()]
	if !reviewed && options.Branch == "" {
		if err := r.requireNoOtherReviewed(ctx, v, p, stored); err != nil {
			return Merged{}, err
		}
	}
	if err := p.approve(ctx, v, stored, options); err != nil {
		return Merged{}, err
	}
	if merged.Head, err = r.commit(ctx, v, p, options.Mode); err != nil {
		return Merged{}, err
	}
	merged.Warnings, err = r.land(ctx, p, merged.Head)
	if !reviewed {
		merged.Warnings = append(merged.Warnings, "no diff has shown this work; read it with: git diff ORIG_HEAD")
	}
	return merged, err
}

// requireNoOtherReviewed keeps a bare merge from taking one branch after a diff of another.
func (r Review) requireNoOtherReviewed(ctx context.Context, v view, p plan, stored record) error {
	others, err := r.unmerged(ctx, v, p.guest.name)
	for _, other := range others {
		if _, reviewed := stored.Branches[other.Name]; reviewed {
			return fmt.Errorf("nothing was merged: your last diff was of %s, and none has shown the sandbox's %s\nmerge what you read with: %s\nor first run: agentbox diff",
				other.Name, p.guest, commandFor("merge", p.host, tip{name: other.Name}))
		}
	}
	return err
}

func (p plan) approve(ctx context.Context, v view, stored record, options MergeOptions) error {
	last, reviewed := stored.Branches[p.guest.String()]
	if reviewed {
		if err := p.requireSame(ctx, v, last); err != nil {
			return err
		}
	}
	if err := p.requirePossible(options.Mode); err != nil {
		return err
	}
	var unseen strings.Builder
	for _, flag := range p.findings.Flags {
		if !slices.Contains(last.Flags, flag.Key) {
			fmt.Fprintf(&unseen, "  ! %s: %s\n", safetext.Line(flag.Path), flag.Reason)
		}
	}
	if unseen.Len() == 0 || options.Yes {
		return nil
	}
	if options.Confirm != nil {
		yes, err := options.Confirm("No diff has shown these changes, which can act on your machine:\n" + unseen.String() + "Merge them anyway?")
		if yes || err != nil {
			return err
		}
	}
	return fmt.Errorf("nothing was merged: the branch has %w\n%sread them with: %s\nor accept them unread with --yes",
		ErrUnreviewed, unseen.String(), commandFor("diff", p.host, p.guest))
}

// requireSame refuses to merge any commit that the last diff did not cover.
func (p plan) requireSame(ctx context.Context, v view, last shown) error {
	again := commandFor("diff", p.host, p.guest)
	if last.Commit != p.guest.id {
		return fmt.Errorf("nothing was merged: the sandbox's %s has %w, from %s to %s\nreview it again with: %s",
			p.guest, ErrMoved, short(last.Commit), short(p.guest.id), again)
	}
	covered, err := v.revList(ctx, p.guest.id, []string{p.host.id, p.accepted, last.Host}, "--ignore-missing")
	if err != nil {
		return err
	}
	if unseen := p.ahead - strings.Count(covered, "\n"); unseen > 0 {
		return fmt.Errorf("nothing was merged: your HEAD has %w, and the merge would now bring %s that it did not show\nreview it again with: %s",
			ErrMoved, counted(unseen, "commit"), again)
	}
	return nil
}

func (p plan) requirePossible(mode Mode) error {
	switch {
	case p.unrelated:
		return fmt.Errorf("nothing was merged: your %s and the sandbox's %s have %w entirely, and share no commit\nreplay the sandbox's work on your history with: agentbox sync --rebase",
			p.host, p.guest, ErrDiverged)
	case p.behind > 0 && mode == FastForward:
		return fmt.Errorf("cannot fast-forward: your %s and the sandbox's %s have %w, with %s and %s of their own\n"+
			"make a merge commit:              %s\ntake the work as one commit:      %s\nor replay it on yours, in the VM: agentbox sync --rebase",
			p.host, p.guest, ErrDiverged, counted(p.behind, "commit"), counted(p.ahead, "commit"),
			commandFor("merge --no-ff", p.host, p.guest), commandFor("merge --squash", p.host, p.guest))
	case p.conflicted:
		return fmt.Errorf("nothing was merged: your %s and the sandbox's %s %w in: %s\nreplay the work on your commits, and resolve it in the VM, with: agentbox sync --rebase",
			p.host, p.guest, ErrConflict, project.Few(p.conflicts))
	}
	return nil
}

// land moves the host to the commit, and retires the diff that led to it.
func (r Review) land(ctx context.Context, p plan, commit string) (warnings []string, err error) {
	unlock, err := r.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored, err := r.readRecord()
	if err != nil {
		return nil, err
	}
	// The user may have taken any time over the question.
	if host, _, err := r.ends(ctx, p.guest.name); err != nil || host != p.host {
		return nil, errors.Join(errors.New("nothing was merged: your HEAD changed meanwhile\nrun the merge again"), err)
	}
	if warnings, err = r.checkOut(ctx, p, commit); err != nil {
		return nil, err
	}
	delete(stored.Branches, p.guest.String())
	if err := statefile.Write(r.recordPath(), stored); err != nil {
		warnings = append(warnings, "the next merge will ask for a new diff: "+err.Error())
	}
	return warnings, nil
}
