package guesttool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/transfer"
)

// namedFiles is how many files a report or a message names.
const namedFiles = 10

func (t Tool) report(ctx context.Context, settings guestconf.Settings) error {
	unsaved, err := findUnsaved(ctx, settings.Workspace)
	if err != nil {
		return err
	}
	clone := git.Repo{Dir: settings.Workspace}
	report := guestconf.Report{Version: guestconf.ReportVersion, Branches: []guestconf.Branch{}, Unsaved: unsaved}
	if report.Branch, err = currentBranch(ctx, clone); err != nil {
		return err
	}
	branches, err := listCommitRefs(ctx, clone, localBranches)
	if err != nil {
		return err
	}
	for _, branch := range branches {
		report.Branches = append(report.Branches, guestconf.Branch{Name: strings.TrimPrefix(branch.Name, localBranches), ID: branch.ID})
	}
	return json.NewEncoder(t.Stdout).Encode(report)
}

// search walks a clone, its linked work trees and the repositories inside them.
type search struct {
	cloneGitDir string
	visited     map[string]bool // work trees and Git folders
	found       []guestconf.Work
	failures    []error
}

// findUnsaved returns what it found even when some place could not be searched.
func findUnsaved(ctx context.Context, workspace string) ([]guestconf.Work, error) {
	s := search{visited: map[string]bool{}, found: []guestconf.Work{}}
	s.visit(ctx, workspace, "")
	return s.found, errors.Join(s.failures...)
}

// place is a work tree under search.
type place struct {
	git.Repo
	nested bool
	// saved holds the revisions whose history needs no rescue.
	saved []string
}

// visit searches a work tree. For a submodule, pinned is a commit that came from the host.
func (s *search) visit(ctx context.Context, dir, pinned string) {
	if s.visited[realPath(dir)] {
		return
	}
	s.visited[realPath(dir)] = true
	if err := s.searchTree(ctx, git.Repo{Dir: dir}, pinned); err != nil {
		s.failures = append(s.failures, fmt.Errorf("look for unsaved work in %s: %w", dir, err))
	}
}

func (s *search) searchTree(ctx context.Context, tree git.Repo, pinned string) error {
	// Naming the folder keeps git from mistaking a repository above a damaged one for it.
	commonDir, err := tree.Output(ctx, "--git-dir=.git", "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	if s.cloneGitDir == "" {
		s.cloneGitDir = commonDir
	}
	here := place{Repo: tree, saved: []string{"--branches", "--glob=" + hostBranches + "*"}}
	if commonDir != s.cloneGitDir {
		here.nested, here.saved = true, append([]string{"--remotes"}, strings.Fields(pinned)...)
	}
	failures := []error{s.searchHead(ctx, here)}
	if !s.visited[commonDir] {
		s.visited[commonDir] = true
		failures = append(failures, s.searchStashes(ctx, here), s.searchRefs(ctx, here), s.searchLFS(ctx, here), s.searchLinkedTrees(ctx, here, pinned))
	}
	return errors.Join(append(failures, s.searchFiles(ctx, here))...)
}

func (s *search) add(here place, work guestconf.Work) {
	work.Dir, work.Nested = here.Dir, here.nested
	s.found = append(s.found, work)
}

func (s *search) searchFiles(ctx context.Context, here place) error {
	changed, err := readChanges(ctx, here.Repo)
	if err != nil {
		return err
	}
	if n := len(changed.files); n > 0 {
		s.add(here, guestconf.Work{Kind: guestconf.Uncommitted, FileCount: n, Files: changed.files[:min(n, namedFiles)]})
	}
	for _, path := range changed.repositories {
		s.visit(ctx, filepath.Join(here.Dir, path), "")
	}
	for _, path := range changed.submodules {
		s.visit(ctx, filepath.Join(here.Dir, path), pinnedByRemote(ctx, here.Repo, path))
	}
	return nil
}

// pinnedByRemote returns the submodule's commit in the newest fetched commit
// that moved it. Without an answer, more of the submodule counts as unsaved.
func pinnedByRemote(ctx context.Context, parent git.Repo, path string) string {
	commit, err := parent.Output(ctx, "--literal-pathspecs", "rev-list", "--max-count=1", "--remotes", "--", path)
	if err != nil || commit == "" {
		return ""
	}
	pinned, _ := parent.Output(ctx, "rev-parse", "--verify", "--quiet", commit+":"+path)
	return pinned
}

// searchHead finds commits on a detached HEAD, and the changes that an
// unfinished rebase or merge has put aside.
func (s *search) searchHead(ctx context.Context, here place) error {
	gitDir, err := here.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	for _, file := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
		if id, err := os.ReadFile(filepath.Join(gitDir, file)); err == nil {
			s.add(here, guestconf.Work{Kind: guestconf.Stash, Name: "autostash", ID: strings.TrimSpace(string(id))})
		} else if !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if branch, err := currentBranch(ctx, here.Repo); err != nil || branch != "" {
		return err
	}
	head, err := here.Output(ctx, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return err
	}
	return s.addUnreached(ctx, here, guestconf.Work{Kind: guestconf.Detached, ID: head})
}

func (s *search) searchStashes(ctx context.Context, here place) error {
	stashes, err := here.Records(ctx, "stash", "list", "-z", "--format=%H %gs")
	for _, stash := range stashes {
		id, message, _ := strings.Cut(stash, " ")
		s.add(here, guestconf.Work{Kind: guestconf.Stash, Name: message, ID: id})
	}
	return err
}

func (s *search) searchRefs(ctx context.Context, here place) error {
	refs, err := listCommitRefs(ctx, here.Repo, "refs/")
	if err != nil {
		return err
	}
	var candidates []guestconf.Work
	for _, ref := range refs {
		if ref.Name != "refs/stash" && !strings.HasPrefix(ref.Name, transfer.RescuePrefix) {
			candidates = append(candidates, guestconf.Work{Kind: guestconf.OtherRef, Name: ref.Name, ID: ref.ID})
		}
	}
	return s.addUnreached(ctx, here, candidates...)
}

func (s *search) searchLinkedTrees(ctx context.Context, here place, pinned string) error {
	out, err := here.Output(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return err
	}
	// The first entry is the main work tree, or for a submodule its Git folder.
	for _, entry := range strings.Split(strings.TrimRight(out, "\x00"), "\x00\x00")[1:] {
		fields := strings.Split(entry, "\x00")
		dir := strings.TrimPrefix(fields[0], "worktree ")
		if exists(filepath.Join(dir, ".git")) {
			s.visit(ctx, dir, pinned)
		} else if slices.Contains(fields, "detached") {
			// The folder is gone, but its HEAD still holds commits.
			head := guestconf.Work{Kind: guestconf.Detached, ID: strings.TrimPrefix(fields[1], "HEAD ")}
			err = errors.Join(err, s.addUnreached(ctx, here, head))
		}
	}
	return err
}

// addUnreached adds the candidates whose commits lie outside the saved history.
func (s *search) addUnreached(ctx context.Context, here place, candidates ...guestconf.Work) error {
	var tips, commits strings.Builder
	for _, candidate := range candidates {
		tips.WriteString(candidate.ID + "\n")
	}
	cmd := here.Command(ctx, slices.Concat([]string{"rev-list", "--ignore-missing", "--stdin", "--not"}, here.saved, []string{"--"})...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(tips.String()), &commits
	if err := git.Run(cmd); err != nil {
		return err
	}
	unreached := map[string]bool{}
	for id := range strings.FieldsSeq(commits.String()) {
		unreached[id] = true
	}
	for _, candidate := range candidates {
		if unreached[candidate.ID] {
			s.add(here, candidate)
		}
	}
	return nil
}

// listCommitRefs lists the refs that lead to a commit, with that commit's id.
func listCommitRefs(ctx context.Context, repo git.Repo, prefix string) ([]transfer.Ref, error) {
	const peeled = "%(if)%(*objectname)%(then)%(*objecttype) %(*objectname)%(else)%(objecttype) %(objectname)%(end)"
	out, err := repo.Output(ctx, "for-each-ref", "--format="+peeled+" %(refname)", prefix)
	var refs []transfer.Ref
	for line := range strings.SplitSeq(out, "\n") {
		if rest, isCommit := strings.CutPrefix(line, "commit "); isCommit {
			id, name, _ := strings.Cut(rest, " ")
			refs = append(refs, transfer.Ref{Name: name, ID: id})
		}
	}
	return refs, err
}
