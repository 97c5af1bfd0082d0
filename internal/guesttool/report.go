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
	"sync"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/transfer"
)

// namedFiles is how many files a report or a message names.
const namedFiles = 10

func (t Tool) report(ctx context.Context, settings guestconf.Settings) error {
	s := searchFrom(ctx, settings.Workspace)
	if err := errors.Join(s.failures...); err != nil {
		return err
	}
	report := guestconf.Report{Version: guestconf.ReportVersion, Branch: s.clone.branch, Branches: []guestconf.Branch{}, Unsaved: s.found}
	for _, ref := range s.clone.refs {
		if name, isBranch := strings.CutPrefix(ref.Name, localBranches); isBranch {
			report.Branches = append(report.Branches, guestconf.Branch{Name: name, ID: ref.ID})
		}
	}
	return json.NewEncoder(t.Stdout).Encode(report)
}

// search walks a clone, its linked work trees and the repositories inside them.
// Every diff waits for it, so it starts no Git that could have nothing to say.
type search struct {
	clone    place
	visited  map[string]bool // work trees and Git folders
	found    []guestconf.Work
	failures []error
}

// findUnsaved returns what it found even when some place could not be searched.
func findUnsaved(ctx context.Context, workspace string) ([]guestconf.Work, error) {
	s := searchFrom(ctx, workspace)
	return s.found, errors.Join(s.failures...)
}

func searchFrom(ctx context.Context, workspace string) search {
	s := search{visited: map[string]bool{}, found: []guestconf.Work{}}
	s.visit(ctx, workspace, "")
	return s
}

// place is a work tree under search.
type place struct {
	git.Repo
	gitDir, commonDir, branch string
	refs                      []transfer.Ref
	nested                    bool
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
	here := place{Repo: tree, saved: []string{"--branches", "--glob=" + hostBranches + "*"}}
	// This takes longest, and needs nothing of the rest.
	readFiles := sync.OnceValues(func() (changes, error) { return readChanges(ctx, tree) })
	go readFiles()    //nolint:errcheck // The later call has the error.
	defer readFiles() //nolint:errcheck // It only waits.
	// Naming the folder keeps git from mistaking a repository above a damaged one for it.
	folders, err := tree.Output(ctx, "--git-dir=.git", "rev-parse", "--path-format=absolute", "--git-common-dir", "--git-dir")
	if err != nil {
		return err
	}
	// Both paths hold the same line breaks, if any.
	lines := strings.Split(folders, "\n")
	here.commonDir, here.gitDir = strings.Join(lines[:len(lines)/2], "\n"), strings.Join(lines[len(lines)/2:], "\n")
	var branchErr, refsErr error
	here.branch, branchErr = currentBranch(ctx, tree)
	isNew := !s.visited[here.commonDir]
	if isNew {
		here.refs, refsErr = listCommitRefs(ctx, tree)
	}
	if s.clone.Dir == "" {
		s.clone = here
	}
	if here.commonDir != s.clone.commonDir {
		here.nested, here.saved = true, append([]string{"--remotes"}, strings.Fields(pinned)...)
	}
	failures := []error{branchErr, refsErr, s.searchHead(ctx, here)}
	if isNew {
		s.visited[here.commonDir] = true
		failures = append(failures, s.searchStashes(ctx, here), s.searchRefs(ctx, here), s.searchLFS(ctx, here), s.searchLinkedTrees(ctx, here, pinned))
	}
	changed, err := readFiles()
	s.addFiles(ctx, here, changed)
	return errors.Join(append(failures, err)...)
}

func (s *search) add(here place, work guestconf.Work) {
	work.Dir, work.Nested = here.Dir, here.nested
	s.found = append(s.found, work)
}

func (s *search) addFiles(ctx context.Context, here place, changed changes) {
	if n := len(changed.files); n > 0 {
		s.add(here, guestconf.Work{Kind: guestconf.Uncommitted, FileCount: n, Files: changed.files[:min(n, namedFiles)]})
	}
	for _, path := range changed.repositories {
		s.visit(ctx, filepath.Join(here.Dir, path), "")
	}
	for _, path := range changed.submodules {
		s.visit(ctx, filepath.Join(here.Dir, path), pinnedByRemote(ctx, here.Repo, path))
	}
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
	for _, file := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
		if id, err := os.ReadFile(filepath.Join(here.gitDir, file)); err == nil {
			s.add(here, guestconf.Work{Kind: guestconf.Stash, Name: "autostash", ID: strings.TrimSpace(string(id))})
		} else if !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if here.branch != "" {
		return nil
	}
	head, err := here.Output(ctx, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return err
	}
	return s.addUnreached(ctx, here, guestconf.Work{Kind: guestconf.Detached, ID: head})
}

func (s *search) searchStashes(ctx context.Context, here place) error {
	if !slices.ContainsFunc(here.refs, func(ref transfer.Ref) bool { return ref.Name == "refs/stash" }) {
		return nil
	}
	stashes, err := here.Records(ctx, "stash", "list", "-z", "--format=%H %gs")
	for _, stash := range stashes {
		id, message, _ := strings.Cut(stash, " ")
		s.add(here, guestconf.Work{Kind: guestconf.Stash, Name: message, ID: id})
	}
	return err
}

func (s *search) searchRefs(ctx context.Context, here place) error {
	var candidates []guestconf.Work
	for _, ref := range here.refs {
		isSaved := !here.nested && (strings.HasPrefix(ref.Name, localBranches) || strings.HasPrefix(ref.Name, hostBranches))
		if !isSaved && ref.Name != "refs/stash" && !strings.HasPrefix(ref.Name, transfer.RescuePrefix) {
			candidates = append(candidates, guestconf.Work{Kind: guestconf.OtherRef, Name: ref.Name, ID: ref.ID})
		}
	}
	return s.addUnreached(ctx, here, candidates...)
}

func (s *search) searchLinkedTrees(ctx context.Context, here place, pinned string) error {
	if !exists(filepath.Join(here.commonDir, "worktrees")) {
		return nil
	}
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
	if len(candidates) == 0 {
		return nil
	}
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
func listCommitRefs(ctx context.Context, repo git.Repo) ([]transfer.Ref, error) {
	const peeled = "%(if)%(*objectname)%(then)%(*objecttype) %(*objectname)%(else)%(objecttype) %(objectname)%(end)"
	out, err := repo.Output(ctx, "for-each-ref", "--format="+peeled+" %(refname)", "refs/")
	var refs []transfer.Ref
	for line := range strings.SplitSeq(out, "\n") {
		if rest, isCommit := strings.CutPrefix(line, "commit "); isCommit {
			id, name, _ := strings.Cut(rest, " ")
			refs = append(refs, transfer.Ref{Name: name, ID: id})
		}
	}
	return refs, err
}
