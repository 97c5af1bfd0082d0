// Package flagged picks out of a change whatever can act on the host once it
// is merged, or cannot be read in a patch.
package flagged

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

// Git's modes for an entry of a tree.
const (
	Absent     = "000000"
	Executable = "100755"
	Link       = "120000"
	Submodule  = "160000"
)

const (
	maxContent   = 8 << 20
	maxDisguised = 100 // paths that go on git's command line
)

// Version is one side of a change.
type Version struct{ Path, Mode, ID string }

func (v Version) isFile() bool { return strings.HasPrefix(v.Mode, "100") }

// Change is a changed path. Binary says that Git would not compare its lines.
type Change struct {
	Old, New Version
	Binary   bool
}

// Input is a whole change, and the host that it would land on.
type Input struct {
	Host    git.Repo
	Objects *gitread.Objects
	Changes []Change
	Links   []Version // every symbolic link in the changed tree
}

// Flag is a rule that a path matches. Escape Path to print it.
type Flag struct {
	Path, Rule, Reason string
	// Key differs for any other rule, path or content.
	Key string
}

// Findings is what Inspect learned. Its paths and names are not escaped.
type Findings struct {
	Flags []Flag
	// DisguisedText names the files to show although Git takes them for binary.
	DisguisedText []string
	// LFSAbsent and LFSPresent name the new Git LFS pointers, by whether the host has their content.
	LFSAbsent, LFSPresent []string
	// ProjectFilters names the host's Git filters whose command is in the project.
	ProjectFilters []string
}

// Inspect applies the rules to each change.
func Inspect(ctx context.Context, input Input) (Findings, error) {
	links, err := readLinks(input)
	if err != nil {
		return Findings{}, err
	}
	host, err := readHost(ctx, input)
	if err != nil {
		return Findings{}, err
	}
	findings := Findings{ProjectFilters: host.filters}
	for _, change := range input.Changes {
		s := &subject{Change: change, objects: input.Objects, host: host, links: links}
		s.names = append(links.namesOf(change.New.Path), change.Old.Path)
		s.disguised = len(findings.DisguisedText) < maxDisguised && s.isDisguisedText()
		if s.disguised {
			findings.DisguisedText = append(findings.DisguisedText, change.Old.Path, change.New.Path)
		}
		findings.addLFS(s)
		findings.addFlags(s)
		if s.err != nil {
			return Findings{}, s.err
		}
	}
	findings.addLinksLedOut(input, links)
	return findings, nil
}

func (f *Findings) addFlags(s *subject) {
	var matched []string
	for _, rule := range rules {
		if !slices.Contains(matched, rule.name) && rule.matches(s) {
			matched = append(matched, rule.name)
			f.add(rule, s.New)
		}
	}
}

func (f *Findings) add(r rule, v Version) {
	key := sha256.Sum256(fmt.Appendln(nil, r.name, v.Mode, v.ID, v.Path))
	f.Flags = append(f.Flags, Flag{Path: v.Path, Rule: r.name, Reason: r.reason, Key: fmt.Sprintf("%x", key[:16])})
}

// subject is a change under inspection. Its content is read on demand, and the
// first failure to do so is kept in err.
type subject struct {
	Change
	names     []string // its paths, and those that reach it through links
	disguised bool
	host      host
	links     links
	objects   *gitread.Objects
	err       error
}

func (s *subject) size(v Version) int64 {
	if !v.isFile() || s.err != nil {
		return 0
	}
	var size int64
	size, s.err = s.objects.Size(v.ID)
	return size
}

// content is empty for what is no file, and not ok for one too large to read.
func (s *subject) content(v Version) (content []byte, ok bool) {
	size := s.size(v)
	if size == 0 || size > maxContent {
		return nil, size == 0
	}
	content, s.err = s.objects.Read(v.ID, maxContent)
	return content, true
}
