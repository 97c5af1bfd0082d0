// Package review shows a sandbox's saved branches to the user and merges them
// into the host's work tree. Every commit in them is assumed to be hostile.
package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/git"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/transfer"
)

// Errors to match with errors.Is. Each arrives with its details and its fix.
var (
	ErrNoBranch   = errors.New("no such branch")
	ErrMoved      = errors.New("moved since the last diff")
	ErrDiverged   = errors.New("diverged")
	ErrConflict   = errors.New("conflict")
	ErrUnreviewed = errors.New("flagged changes that no diff has shown")
	ErrTooLarge   = errors.New("the change is too large to review")
)

// Review works on what transfer.Fetch last saved from one sandbox.
type Review struct {
	Repo    git.Repo // the top of the host's work tree
	Sandbox string
	// StateDir keeps what each diff has shown. Sandboxes may share it.
	StateDir string
}

// tip is a branch's short name and its commit. A detached HEAD is named HEAD.
type tip struct{ name, id string }

func (t tip) String() string { return safetext.Line(t.name) }

// tips maps the names under a ref prefix to their commits. Branches are looked
// up here, so that no name that a guest chose is ever parsed by git.
func (r Review) tips(ctx context.Context, prefix string) (map[string]string, error) {
	out, err := r.Repo.Output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", prefix)
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		tips[strings.TrimPrefix(ref, prefix)] = id
	}
	return tips, err
}

func (r Review) saved(ctx context.Context) (map[string]string, error) {
	return r.tips(ctx, transfer.SavedPrefix(r.Sandbox))
}

func (r Review) savedTip(ctx context.Context, branch string) (tip, error) {
	saved, err := r.saved(ctx)
	switch {
	case err != nil:
		return tip{}, err
	case saved[branch] != "":
		return tip{branch, saved[branch]}, nil
	case len(saved) == 0:
		return tip{}, fmt.Errorf("%w: nothing has been fetched from sandbox %s\nfetch its branches with: agentbox fetch", ErrNoBranch, r.Sandbox)
	}
	return tip{}, fmt.Errorf("%w in sandbox %s: %s\nit has: %s\nname one with: agentbox diff . BRANCH",
		ErrNoBranch, r.Sandbox, safetext.Line(branch), project.Few(slices.Sorted(maps.Keys(saved))))
}

// ends finds the host's HEAD and the sandbox's branch, which by default has the same name.
func (r Review) ends(ctx context.Context, branch string) (host, guest tip, err error) {
	host.name, err = project.Project{Dir: r.Repo.Dir}.Branch(ctx)
	if errors.Is(err, project.ErrDetached) && branch != "" {
		host.name, err = "HEAD", nil
	}
	if err != nil {
		return host, guest, err
	}
	if host.id, err = r.Repo.Output(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
		return host, guest, err
	}
	if branch == "" {
		branch = host.name
	}
	guest, err = r.savedTip(ctx, branch)
	return host, guest, err
}

// commandFor spells an agentbox command on the guest's branch, ready to paste.
func commandFor(command string, host, guest tip) string {
	switch {
	case guest.name == host.name:
		return "agentbox " + command
	case strings.HasPrefix(guest.name, "-"):
		command += " --"
	}
	return "agentbox " + command + " . " + safetext.Line(shellquote.Join(guest.name))
}

func short(id string) string { return id[:min(len(id), 12)] }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
