package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Past these bounds work counts as not accepted, which loses nothing.
const (
	maxCompared    = 1000 // commits on each side
	maxTrialMerges = 100
)

const squashTrailer = "Squashed-commit: "

// squashedID matches our trailer, and the lines that git merge --squash proposes.
var squashedID = regexp.MustCompile(`(?m)^(?:` + squashTrailer + `|commit )([0-9a-f]{40,64})$`)

// UnmergedBranch is a sandbox's branch with commits that the host has not got.
type UnmergedBranch struct {
	Name    string `json:"name"` // escaped
	Commit  string `json:"commit"`
	Commits int    `json:"commits"`
}

func (b UnmergedBranch) String() string {
	return fmt.Sprintf("%s on branch %s", counted(b.Commits, "commit"), b.Name)
}

// Unmerged lists the saved branches with work that no branch or tag of the
// host holds, either as the same commits or squashed, amended or rebased.
func (r Review) Unmerged(ctx context.Context) ([]UnmergedBranch, error) {
	v, err := r.openView(ctx)
	if err != nil {
		return nil, err
	}
	defer v.close()
	return r.unmerged(ctx, v, "")
}

func (r Review) unmerged(ctx context.Context, v view, except string) ([]UnmergedBranch, error) {
	saved, err := r.saved(ctx)
	if err != nil {
		return nil, err
	}
	held, err := r.Repo.Output(ctx, "rev-parse", "--branches", "--tags", "--exclude=sandbox-*", "--remotes")
	if err != nil {
		return nil, err
	}
	delete(saved, except)
	unmerged := []UnmergedBranch{}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		guest := tip{name, saved[name]}
		commits, err := r.countUnmerged(ctx, v, guest, strings.Fields(held))
		if err != nil {
			return nil, err
		}
		if commits > 0 {
			unmerged = append(unmerged, UnmergedBranch{Name: guest.String(), Commit: guest.id, Commits: commits})
		}
	}
	return unmerged, nil
}

func (r Review) countUnmerged(ctx context.Context, v view, guest tip, held []string) (int, error) {
	commits, err := v.count(ctx, guest.id, held...)
	if err != nil || commits == 0 {
		return 0, err
	}
	hosts, err := r.destinations(ctx, guest.name)
	if err != nil {
		return 0, err
	}
	for _, host := range hosts {
		accepted, err := r.accepted(ctx, v, host, guest)
		// Work that is too large to compare counts as unmerged.
		if err != nil && !errors.Is(err, ErrTooLarge) {
			return 0, err
		}
		held = append(held, accepted)
	}
	return v.count(ctx, guest.id, held...)
}

// destinations lists the host's branches where a sandbox's branch may have been
// squashed: its namesake, the one checked out, then those last committed to.
func (r Review) destinations(ctx context.Context, branch string) ([]tip, error) {
	const others = 3
	out, err := r.Repo.Output(ctx, "for-each-ref", "--sort=-committerdate", "--sort=-HEAD", "--format=%(objectname) %(refname)", "refs/heads/")
	var hosts []tip
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " refs/heads/")
		if name == branch {
			hosts = slices.Insert(hosts, 0, tip{name, id})
		} else if len(hosts) <= others {
			hosts = append(hosts, tip{name, id})
		}
	}
	return hosts, err
}

// Accepted returns the newest commit of a saved branch that the host holds in
// another form, so that a rebase need replay only what follows it. It looks in
// the host's branch of that name, or else the one checked out, and returns ""
// if plain ancestry tells the whole story.
func (r Review) Accepted(ctx context.Context, branch string) (commit string, err error) {
	guest, err := r.savedTip(ctx, branch)
	if err != nil {
		return "", err
	}
	hosts, err := r.destinations(ctx, branch)
	if err != nil || len(hosts) == 0 {
		return "", err
	}
	v, err := r.openView(ctx)
	if err != nil {
		return "", err
	}
	defer v.close()
	return r.accepted(ctx, v, hosts[0], guest)
}

// accepted keeps no record of its own: the evidence is in the host's branch,
// so a merge that the user has undone stops counting at once.
func (r Review) accepted(ctx context.Context, v view, host, guest tip) (string, error) {
	ours, err := v.steps(ctx, host.id, guest.id)
	if err != nil || len(ours) == 0 {
		return "", err
	}
	theirs, err := v.steps(ctx, guest.id, host.id, "--first-parent")
	if err != nil || len(theirs) == 0 {
		return "", err
	}
	vouched, err := r.vouchedFor(ctx, v, host, ours)
	if err != nil {
		return "", err
	}
	accepted := ""
	for i, commit := range slices.Backward(theirs) {
		if vouched[commit.id] {
			accepted, theirs = commit.id, theirs[i+1:]
			break
		}
	}
	return v.matchContent(ctx, ours, theirs, accepted)
}

// vouchedFor collects the commits that the host's own ones are known to
// replace: those that a squash's message names, and those that were amended.
func (r Review) vouchedFor(ctx context.Context, v view, host tip, ours []step) (map[string]bool, error) {
	vouched := map[string]bool{}
	var kept []string
	for _, commit := range ours {
		vouched[commit.id] = true
		kept = append(kept, commit.id)
	}
	ref := "refs/heads/" + host.name
	if host.name == "HEAD" {
		ref = "HEAD"
	}
	reflog, err := r.Repo.Output(ctx, "log", "--walk-reflogs", "--no-show-signature", "--max-count="+strconv.Itoa(maxCompared), "--format=%H %gs", ref, "--")
	if err != nil {
		return nil, err
	}
	amended := false // the newer entry is a kept commit that amended this one
	for entry := range strings.Lines(reflog) {
		id, action, _ := strings.Cut(entry, " ")
		if amended {
			vouched[id] = true
			kept = append(kept, id)
		}
		amended = vouched[id] && strings.HasPrefix(action, "commit (amend)")
	}
	messages, err := v.revList(ctx, strings.Join(kept, "\n"), nil, "--no-walk", "--no-commit-header", "--format=%B")
	for _, match := range squashedID.FindAllStringSubmatch(messages, -1) {
		vouched[match[1]] = true
	}
	return vouched, err
}

// matchContent finds the last of their commits that would add nothing to one
// of ours. It goes oldest first, each match being the base of the next, so
// that a commit which reverts accepted work is not mistaken for no change.
func (v view) matchContent(ctx context.Context, ours, theirs []step, accepted string) (string, error) {
	trials := maxTrialMerges
	pending := map[string]bool{} // paths changed since accepted
	for _, their := range theirs {
		for path := range their.wrote {
			pending[path] = true
		}
		for i, our := range ours {
			overlaps, agrees := our.compare(their, pending)
			if !overlaps || !agrees && trials == 0 {
				continue
			}
			if !agrees {
				trials--
			}
			merged := their.tree
			if merged != our.tree {
				var err error
				if merged, _, err = v.merge(ctx, our.id, their.id, accepted); err != nil {
					return "", err
				}
			}
			if merged == our.tree {
				accepted, ours = their.id, ours[i:]
				clear(pending)
				break
			}
		}
	}
	return accepted, nil
}

// step is a commit, with the object that it put at each path that it changed.
type step struct {
	id, tree string
	wrote    map[string]string
}

// compare says whether s changes a pending path, and whether it has a version
// of some file in common with their commit, which makes a match likely.
func (s step) compare(their step, pending map[string]bool) (overlaps, agrees bool) {
	for path, id := range s.wrote {
		overlaps = overlaps || pending[path]
		agrees = agrees || their.wrote[path] == id
	}
	return overlaps, agrees || s.tree == their.tree
}

// steps lists the newest commits that id reaches and exclude does not, oldest first.
func (v view) steps(ctx context.Context, id, exclude string, options ...string) ([]step, error) {
	out, err := v.revList(ctx, id, []string{exclude}, append(options, "--topo-order", "--reverse",
		"--max-count="+strconv.Itoa(maxCompared), "--no-commit-header", "--format=%H %T %P")...)
	if err != nil || out == "" {
		return nil, err
	}
	var steps []step
	var compared []string
	var pairs strings.Builder
	wrote := map[string]map[string]string{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		wrote[ids[0]] = map[string]string{}
		steps = append(steps, step{id: ids[0], tree: ids[1], wrote: wrote[ids[0]]})
		pair := slices.Concat(ids[:1], ids[2:min(3, len(ids))]) // with its first parent
		compared = append(compared, pair...)
		fmt.Fprintln(&pairs, strings.Join(pair, " "))
	}
	if err := v.requireBounded(ctx, compared...); err != nil {
		return nil, err
	}
	cmd := v.command(ctx, "diff-tree", "--stdin", "--root", "-r", "-z", "--raw", "--no-renames")
	cmd.Stdin = strings.NewReader(pairs.String())
	if out, err = outputUpTo(maxListing, cmd); err != nil {
		return nil, err
	}
	commit, header := "", ""
	for _, record := range records(out) {
		switch {
		case header != "":
			wrote[commit][record], header = strings.Fields(header)[3], ""
		case strings.HasPrefix(record, ":"):
			header = record
		default:
			commit = record
		}
	}
	return steps, nil
}
