package transfer

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"agentbox/internal/git"
)

const (
	branches = "refs/heads/"
	tags     = "refs/tags/"
)

// RescuePrefix is where a guest keeps the commits made of its unsaved work. The
// host keeps them below it, under the sandbox's name and a stamp.
const RescuePrefix = "refs/agentbox/rescue/"

// RemoteName is the name of the host's remote for a sandbox.
func RemoteName(sandbox string) string { return "sandbox-" + sandbox }

// SavedPrefix is where the host keeps a sandbox's branches. It ends with a slash.
func SavedPrefix(sandbox string) string { return "refs/sandboxes/" + sandbox + "/" }

func trackingPrefix(sandbox string) string { return "refs/remotes/" + RemoteName(sandbox) + "/" }

// malformedRef matches what git-check-ref-format(1) forbids.
var malformedRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$`)

// checkName checks a name that becomes one component of a ref.
func checkName(name string) error {
	if strings.Contains(name, "/") || malformedRef.MatchString("refs/"+name) {
		return fmt.Errorf("%q cannot be part of a Git ref's name", name)
	}
	return nil
}

func listRefs(ctx context.Context, repo git.Repo, prefixes ...string) ([]Ref, error) {
	out, err := repo.Output(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, prefixes...)...)
	var refs []Ref
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs = append(refs, Ref{Name: name, ID: id})
	}
	return refs, err
}

// replaceRefs makes wanted the only refs under the prefixes.
func replaceRefs(ctx context.Context, repo git.Repo, wanted []Ref, prefixes ...string) error {
	existing, err := listRefs(ctx, repo, prefixes...)
	if err != nil {
		return err
	}
	stale := make(map[string]string, len(existing))
	for _, ref := range existing {
		stale[ref.Name] = ref.ID
	}
	var deletions, updates strings.Builder
	for _, ref := range wanted {
		if stale[ref.Name] != ref.ID {
			fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", ref.Name, ref.ID)
		}
		delete(stale, ref.Name)
	}
	for name := range stale {
		fmt.Fprintf(&deletions, "delete %s\x00\x00", name)
	}
	// One transaction cannot replace the ref "a" with "a/b".
	for _, transaction := range []string{deletions.String(), updates.String()} {
		if transaction == "" {
			continue
		}
		cmd := offline(ctx, repo, "update-ref", "-m", "agentbox: fetch", "--no-deref", "--stdin", "-z")
		cmd.Stdin = strings.NewReader(transaction)
		if err := git.Run(cmd); err != nil {
			return err
		}
	}
	return nil
}
