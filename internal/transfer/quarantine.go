package transfer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/git"
)

// quarantine is an object folder that sees the repository's objects, while the
// repository does not see its own.
type quarantine struct {
	repo git.Repo
	dir  string
}

func newQuarantine(ctx context.Context, repo git.Repo) (quarantine, error) {
	objects, err := repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return quarantine{}, err
	}
	// `git gc` clears folders of this name that a killed process left.
	dir, err := os.MkdirTemp(objects, "tmp_objdir-agentbox-")
	return quarantine{repo: repo, dir: dir}, err
}

func (q quarantine) discard() { _ = os.RemoveAll(q.dir) }

func (q quarantine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := offline(ctx, q.repo, append([]string{"-c", "core.alternateRefsCommand=true"}, args...)...)
	// Quoted, since a colon would otherwise split the path.
	alternate := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Dir(q.dir)) + `"`
	cmd.Env = append(cmd.Env, "GIT_OBJECT_DIRECTORY="+q.dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+alternate)
	return cmd
}

// fetchCommand prepares a fetch that reads descriptor 3, writes descriptor 4,
// and stores one checked pack and no ref.
func (q quarantine) fetchCommand(ctx context.Context, sandbox, source string) (*exec.Cmd, error) {
	args := []string{
		"-c", "protocol.version=0", "-c", "fetch.fsckObjects=true", "-c", "fetch.unpackLimit=1",
		"-c", "transfer.unpackLimit=1", "-c", "fetch.bundleURI=",
		"fetch", "--quiet", "--dry-run", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head",
		"--no-auto-maintenance", "--no-write-commit-graph",
		// Without tips, git would tell the guest the ids of stashes and of other sandboxes' commits.
		"--negotiation-tip=" + branches + "*",
	}
	// Git warns of a tip that matches nothing.
	for _, prefix := range []string{tags, SavedPrefix(sandbox)} {
		first, err := q.repo.Output(ctx, "for-each-ref", "--count=1", prefix)
		if err != nil {
			return nil, err
		}
		if first != "" {
			args = append(args, "--negotiation-tip="+prefix+"*")
		}
	}
	return q.command(ctx, append(args, "fd::3,4", "+"+source+"*:refs/agentbox/incoming/*")...), nil
}

// admit moves the objects into the repository if every ref is a commit with a
// whole history. A fetch alone only warns of a history that is cut short.
func (q quarantine) admit(ctx context.Context, refs []Ref) error {
	var ids, types strings.Builder
	for _, ref := range refs {
		ids.WriteString(ref.ID + "\n")
	}
	cmd := q.command(ctx, "cat-file", "--batch-check=%(objecttype)")
	cmd.Stdin, cmd.Stdout = strings.NewReader(ids.String()), &types
	if err := git.Run(cmd); err != nil {
		return err
	}
	if i := slices.IndexFunc(slices.Collect(strings.Lines(types.String())), func(kind string) bool { return kind != "commit\n" }); i >= 0 {
		return fmt.Errorf("its ref %q is not a commit", refs[i].Name)
	}
	cmd = q.command(ctx, "rev-list", "--quiet", "--objects", "--stdin", "--not", "--all")
	cmd.Stdin = strings.NewReader(ids.String())
	if err := git.Run(cmd); err != nil {
		return fmt.Errorf("its history is incomplete: %w", err)
	}

	files, err := os.ReadDir(filepath.Join(q.dir, "pack"))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	packs := filepath.Join(filepath.Dir(q.dir), "pack")
	if err := os.MkdirAll(packs, 0o777); err != nil {
		return err
	}
	// The index goes last: it is what makes a pack visible.
	for _, extension := range []string{".pack", ".rev", ".idx"} {
		for _, file := range files {
			if filepath.Ext(file.Name()) != extension {
				continue
			}
			if err := os.Rename(filepath.Join(q.dir, "pack", file.Name()), filepath.Join(packs, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
