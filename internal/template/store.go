// Package template builds and keeps the disks and kernels that the built-in
// backend's sandboxes start from.
package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"agentbox/internal/statefile"
)

// ErrNotFound is matched by the error for a name or digest that is not in the store.
var ErrNotFound = errors.New("no such template")

const (
	formatVersion = 1

	diskFile   = "root.img"
	kernelFile = "vmlinuz"
	modulesDir = "modules"
	recordFile = "template.json"
	namesFile  = "names.json"
	stagingDir = "staging" // a build in progress
	transitDir = "transit" // a template on its way in or out

	// maxCapacity is as far as a template's file system can grow.
	maxCapacity int64 = 1 << 40
)

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Store keeps each template in a folder of Dir that is named by its digest and
// never changes. Names point at digests. Both paths are absolute.
type Store struct {
	Dir   string
	Cache string // downloads
	// Waiting, if set, is called when a change must wait for another command's.
	Waiting func()
}

// Template is a root disk and the kernel that goes with it.
type Template struct {
	Digest  string    `json:"digest"` // a SHA-256 of disk, kernel and modules, in hex
	Dir     string    `json:"dir"`
	Names   []string  `json:"names"` // canonical; none once a rebuild has taken them
	Created time.Time `json:"created"`
	Size    int64     `json:"size"` // bytes that the sparse disk takes on the host
	Linux   string    `json:"linux"`
	Claude  string    `json:"claude"`
	Codex   string    `json:"codex"`
	Modules []string  `json:"modules"` // file names, in load order
	// Capacity is the disk's size as a guest sees it. A sandbox's disk must not be smaller.
	Capacity int64 `json:"capacity"`
}

// Disk is the path of the raw ext4 image.
func (t Template) Disk() string { return filepath.Join(t.Dir, diskFile) }

// Kernel is the path of the kernel.
func (t Template) Kernel() string { return filepath.Join(t.Dir, kernelFile) }

// ModulePaths are the uncompressed modules that the kernel needs to reach the
// disk and the link, in load order.
func (t Template) ModulePaths() []string {
	paths := make([]string, len(t.Modules))
	for i, module := range t.Modules {
		paths[i] = filepath.Join(t.Dir, modulesDir, module)
	}
	return paths
}

// record is template.json.
type record struct {
	Version  int       `json:"version"`
	Created  time.Time `json:"created"`
	Size     int64     `json:"size"`
	Linux    string    `json:"linux"`
	Claude   string    `json:"claude"`
	Codex    string    `json:"codex"`
	Modules  []string  `json:"modules"`
	Capacity int64     `json:"capacity"`
}

func (t Template) record() record {
	return record{
		Version: formatVersion, Created: t.Created, Size: t.Size, Capacity: t.Capacity,
		Linux: t.Linux, Claude: t.Claude, Codex: t.Codex, Modules: t.Modules,
	}
}

// nameTable is names.json.
type nameTable struct {
	Version int               `json:"version"`
	Digests map[string]string `json:"digests"` // by canonical name
}

func (n nameTable) of(digest string) []string {
	names := []string{}
	for name, target := range n.Digests {
		if target == digest {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Lookup returns the template that a name, in any spelling, now points at.
func (s Store) Lookup(name string) (Template, error) {
	name, err := Normalize(name)
	if err != nil {
		return Template{}, err
	}
	names, err := s.names()
	if err != nil {
		return Template{}, err
	}
	found, err := s.read(names.Digests[name], names)
	if errors.Is(err, ErrNotFound) {
		return Template{}, fmt.Errorf("%w: %s\nbuild it with: agentbox template build", ErrNotFound, name)
	}
	return found, err
}

// ByDigest returns a template whether or not it still has a name.
func (s Store) ByDigest(digest string) (Template, error) {
	names, err := s.names()
	if err != nil {
		return Template{}, err
	}
	return s.read(digest, names)
}

// List returns every template, the newest first.
func (s Store) List() ([]Template, error) {
	names, err := s.names()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	templates := []Template{}
	for _, entry := range entries {
		found, err := s.read(entry.Name(), names)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		templates = append(templates, found)
	}
	slices.SortFunc(templates, func(a, b Template) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Digest, b.Digest))
	})
	return templates, nil
}

// lock is held by whoever changes the store. Readers need none.
func (s Store) lock(ctx context.Context) (unlock func(), err error) {
	return statefile.Lock(ctx, filepath.Join(s.Dir, "build.lock"), s.Waiting)
}

func (s Store) writeNames(names nameTable) error {
	return statefile.Write(filepath.Join(s.Dir, namesFile), names)
}

func (s Store) names() (nameTable, error) {
	names, err := statefile.Read[nameTable](filepath.Join(s.Dir, namesFile), formatVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nameTable{}, err
	}
	if names.Digests == nil {
		names = nameTable{Version: formatVersion, Digests: map[string]string{}}
	}
	return names, nil
}

func (s Store) read(digest string, names nameTable) (Template, error) {
	if !digestPattern.MatchString(digest) {
		return Template{}, fmt.Errorf("%w: %q is not a digest", ErrNotFound, digest)
	}
	dir := filepath.Join(s.Dir, digest)
	stored, err := statefile.Read[record](filepath.Join(dir, recordFile), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return Template{}, fmt.Errorf("%w: %s", ErrNotFound, dir)
	}
	if err != nil {
		return Template{}, err
	}
	return Template{
		Digest: digest, Dir: dir, Names: names.of(digest), Created: stored.Created, Size: stored.Size, Capacity: stored.Capacity,
		Linux: stored.Linux, Claude: stored.Claude, Codex: stored.Codex, Modules: stored.Modules,
	}, nil
}
