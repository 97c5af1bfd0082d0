package secrets

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/project/gitread"
)

const maxHistoryCommits = 50_000

// searchHistory names the secrets that branches and tags reach, other than
// those already found in tracked files.
func (s *scanner) searchHistory(ctx context.Context) (paths []string, partial bool, err error) {
	commits, err := gitread.Output(gitread.Command(ctx, s.repo, "rev-list", "--branches", "--tags", "--max-count="+strconv.Itoa(maxHistoryCommits)))
	if err != nil || commits == "" {
		return nil, false, err
	}
	changes := gitread.Command(ctx, s.repo, "diff-tree", "--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-commit-id", "--no-renames", "--no-abbrev")
	changes.Stdin = strings.NewReader(commits + "\n")

	found := map[string]bool{}
	var header []string // a mode for each parent and the commit, as many ids, and a status
	err = gitread.Each(changes, 0, func(record string) error {
		if header == nil {
			header = strings.Fields(record)
			return nil
		}
		mode, id := header[len(header)/2-1], header[len(header)-2]
		header = nil
		if found[record] || s.found[record].Status == Tracked || !Suspect(record) {
			return nil
		}
		reason, err := s.judgeBlob(mode, id, record)
		if reason != "" {
			found[record] = true
		}
		return err
	})
	return slices.Sorted(maps.Keys(found)), strings.Count(commits, "\n")+1 == maxHistoryCommits, err
}
