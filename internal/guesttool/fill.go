package guesttool

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/fill"
	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/project/gitread"
)

func (t Tool) fillCommand() *cobra.Command {
	command := &cobra.Command{Use: "fill", Short: "Take submodules and Git LFS content from the host"}
	command.AddCommand(
		t.command(fill.StepWants, "Answer the host's offer", func(ctx context.Context, settings guestconf.Settings) error {
			return fill.Wants(ctx, settings.Workspace, os.Stdin, t.Stdout)
		}),
		t.command(fill.StepTake, "Store and check out what the host sends", func(ctx context.Context, settings guestconf.Settings) error {
			tell := func(err error) {
				if err != nil {
					fmt.Fprintln(t.Stdout, err)
				}
			}
			if err := fill.Take(ctx, settings.Workspace, os.Stdin, tell); err != nil {
				return err
			}
			tell(fill.CheckOut(ctx, settings.Workspace))
			return nil
		}),
	)
	return command
}

func (s *search) searchLFS(ctx context.Context, here place) error {
	contents, err := fill.NewContent(ctx, here.Repo, here.commonDir)
	work := guestconf.Work{Kind: guestconf.LFS, FileCount: len(contents)}
	for _, content := range contents {
		work.Files, work.Objects = append(work.Files, content.Name), append(work.Objects, content.OID)
	}
	if len(contents) > 0 {
		s.add(here, work)
	}
	return err
}

// snapshotLFS commits new LFS content as plain files, laid out as in .git/lfs/objects.
func snapshotLFS(ctx context.Context, repo git.Repo) (string, error) {
	commonDir, err := gitread.CommonDir(ctx, repo)
	if err != nil {
		return "", err
	}
	contents, err := fill.NewContent(ctx, repo, commonDir)
	if err != nil {
		return "", err
	}
	index, err := copyIndex(ctx, repo, nil)
	if err != nil {
		return "", err
	}
	defer index.discard()
	if _, err := index.git(ctx, "read-tree", "--empty"); err != nil {
		return "", err
	}
	for _, content := range contents {
		blob, err := repo.Output(ctx, "hash-object", "-w", "--no-filters", "--", content.File)
		if err != nil {
			return "", err
		}
		name := strings.Join([]string{content.OID[:2], content.OID[2:4], content.OID}, "/")
		if _, err := index.git(ctx, "update-index", "--add", "--cacheinfo", "100644", blob, name); err != nil {
			return "", err
		}
	}
	tree, err := index.git(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return commitTree(ctx, repo, tree, "Git LFS content of "+repo.Dir+"\n\nRestore it with: git archive THIS-COMMIT | tar -x -C .git/lfs/objects")
}
