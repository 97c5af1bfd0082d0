// Package secrets finds secret-looking files before a guest can read them.
// Names choose the files to look at, and content clears the harmless ones.
package secrets

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

// Status says how a finding stands in the repository.
type Status string

// The statuses of a Finding.
const (
	Tracked   Status = "tracked"
	Untracked Status = "untracked"
	Ignored   Status = "ignored"
	GitConfig Status = "git-config"
	HomeFile  Status = "home file"
)

// Finding is a file that should not reach a guest. Escape Path to print it.
type Finding struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	Status Status `json:"status"`
}

// Options chooses what Scan covers.
type Options struct {
	// LiveMount says that the guest can read the whole folder, so ignored
	// files, nested repositories and Git's configuration count too.
	LiveMount bool
	// SkipHistory leaves History empty, for a check at every open.
	SkipHistory bool
}

// Report is the result of a Scan, sorted by path.
type Report struct {
	// Findings stop the creation of a sandbox.
	Findings []Finding `json:"findings"`
	// History names other secret-looking files that branches and tags reach.
	History []string `json:"history"`
	// HistoryPartial says that only the newest 50,000 commits were searched.
	HistoryPartial bool `json:"history_partial"`
}

type scanner struct {
	Options
	repo    git.Repo
	objects *gitread.Objects
	found   map[string]Finding
}

// Scan looks for secrets in the work tree whose top is repo.Dir.
func Scan(ctx context.Context, repo git.Repo, options Options) (Report, error) {
	top, err := filepath.EvalSymlinks(repo.Dir)
	if err != nil {
		return Report{}, err
	}
	s := scanner{Options: options, repo: git.Repo{Dir: top}, found: map[string]Finding{}}
	s.objects, err = gitread.OpenObjects(func(args ...string) *exec.Cmd { return gitread.Command(ctx, s.repo, args...) })
	if err != nil {
		return Report{}, err
	}
	defer s.objects.Close()

	steps := []func(context.Context) error{s.scanTracked, s.scanUntracked}
	if s.LiveMount {
		steps = append(steps, s.scanIgnored, s.scanGitFolder)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return Report{}, err
		}
	}
	report := Report{Findings: slices.SortedFunc(maps.Values(s.found), func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })}
	if !s.SkipHistory {
		report.History, report.HistoryPartial, err = s.searchHistory(ctx)
	}
	return report, err
}

func (s *scanner) add(path, reason string, status Status) {
	if _, known := s.found[path]; reason != "" && !known {
		s.found[path] = Finding{Path: path, Reason: reason, Status: status}
	}
}

func (s *scanner) each(ctx context.Context, visit func(record string) error, args ...string) error {
	return gitread.Each(gitread.Command(ctx, s.repo, args...), 0, visit)
}

// scanTracked judges each file as committed, as staged and as it is on disk.
func (s *scanner) scanTracked(ctx context.Context) error {
	seen := map[string]bool{}
	visit := func(record string) error {
		mode, rest, _ := strings.Cut(record, " ")
		header, path, _ := strings.Cut(rest, "\t")
		if mode == "160000" && s.LiveMount && !seen[path] {
			seen[path] = true
			return s.scanFolder(ctx, path, Untracked)
		}
		if !Suspect(path) {
			return nil
		}
		id, _, _ := strings.Cut(strings.TrimPrefix(header, "blob "), " ")
		reason, err := s.judgeBlob(mode, id, path)
		s.add(path, reason, Tracked)
		s.scanFile(path, Tracked)
		return err
	}
	born, err := s.repo.Test(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if born {
		err = s.each(ctx, visit, "ls-tree", "-r", "-z", "HEAD")
	}
	if err != nil {
		return err
	}
	return s.each(ctx, visit, "ls-files", "--stage", "-z")
}

func (s *scanner) judgeBlob(mode, id, path string) (string, error) {
	if !strings.HasPrefix(mode, "100") {
		return "", nil
	}
	size, err := s.objects.Size(id)
	if err != nil {
		return "", err
	}
	if size > MaxContent {
		return Judge(File{Path: path, Unread: true}), nil
	}
	content, err := s.objects.Read(id, MaxContent)
	return Judge(File{Path: path, Content: content}), err
}

func (s *scanner) scanUntracked(ctx context.Context) error { return s.scanOthers(ctx, Untracked) }

func (s *scanner) scanIgnored(ctx context.Context) error {
	return s.scanOthers(ctx, Ignored, "--ignored")
}

func (s *scanner) scanOthers(ctx context.Context, status Status, options ...string) error {
	return s.each(ctx, func(path string) error {
		// Git names a nested repository and does not enter it.
		if folder, nested := strings.CutSuffix(path, "/"); !nested {
			s.scanFile(path, status)
		} else if s.LiveMount {
			return s.scanFolder(ctx, folder, status)
		}
		return nil
	}, append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, options...)...)
}
