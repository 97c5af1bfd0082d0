package flagged

import (
	"path"
	"slices"
	"strings"
)

const (
	maxLinkLength = 4096
	maxLinkHops   = 40 // Linux gives up here too
)

// links knows where a tree's symbolic links lead.
type links struct {
	targets map[string]string   // as written
	into    map[string][]string // a path in the tree, and the links that end at it
}

func readLinks(input Input) (links, error) {
	l := links{targets: map[string]string{}, into: map[string][]string{}}
	for _, link := range input.Links {
		size, err := input.Objects.Size(link.ID)
		if err != nil {
			return l, err
		}
		target := []byte("/") // one too long to check counts as leaving
		if size <= maxLinkLength {
			if target, err = input.Objects.Read(link.ID, maxLinkLength); err != nil {
				return l, err
			}
		}
		// Git writes a link only as far as a NUL.
		l.targets[link.Path], _, _ = strings.Cut(string(target), "\x00")
	}
	for _, link := range input.Links {
		if end, inside, _ := l.follow(link.Path); inside {
			l.into[end] = append(l.into[end], link.Path)
		}
	}
	return l, nil
}

// follow resolves a path as the kernel would, and names the links on the way.
func (l links) follow(name string) (end string, inside bool, through []string) {
	end = "."
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(end, rest[0])
		if next == ".." || strings.EqualFold(rest[0], ".git") {
			return "", false, through
		}
		rest = rest[1:]
		target, isLink := l.targets[next]
		if !isLink {
			end = next
			continue
		}
		if through = append(through, next); path.IsAbs(target) || len(through) > maxLinkHops {
			return "", false, through
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return end, true, through
}

// namesOf lists a path and the names that links give it, so that a rule also
// covers the file that, say, CLAUDE.md points at.
func (l links) namesOf(name string) []string {
	names := []string{name}
	for prefix := name; prefix != "."; prefix = path.Dir(prefix) {
		for _, link := range l.into[prefix] {
			names = append(names, link+name[len(prefix):])
		}
	}
	for _, link := range l.into["."] {
		names = append(names, link+"/"+name)
	}
	return names
}

func leavesTree(s *subject) bool {
	if s.New.Mode != Link {
		return false
	}
	_, inside, _ := s.links.follow(s.New.Path)
	return !inside
}

// addLinksLedOut flags the unchanged links that now leave the tree by way of a changed one.
func (f *Findings) addLinksLedOut(input Input, l links) {
	changed := map[string]bool{}
	for _, change := range input.Changes {
		changed[change.New.Path] = true
	}
	for _, link := range input.Links {
		_, inside, through := l.follow(link.Path)
		if !inside && !changed[link.Path] && slices.ContainsFunc(through, func(name string) bool { return changed[name] }) {
			f.add(linkRule, link)
		}
	}
}
