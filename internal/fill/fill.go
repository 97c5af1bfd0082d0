// Package fill gives a guest what a clone leaves out: submodules and the content
// of Git LFS files. All of it comes from objects that the host already holds.
//
// The host makes a Plan, the guest answers its manifest with Wants, and the host
// sends the difference. CheckOut then brings it into a work tree.
package fill

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

const (
	manifestVersion = 1
	gitlinkMode     = "160000"
	maxPointerSize  = 1024
	// pinRefs holds, in a guest's submodule, a ref for each commit that the host gave.
	pinRefs = "refs/remotes/host/"
)

var (
	objectID   = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	lfsPointer = regexp.MustCompile(`^version https://git-lfs\S+\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\n`)
)

// manifest is what the host offers.
type manifest struct {
	Version int     `json:"version"`
	Offers  []offer `json:"offers"`
}

// offer is the project's own repository, or a submodule's.
type offer struct {
	// Module is its Git folder, relative to the project's: "." or "modules/NAME...".
	Module  string   `json:"module"`
	Commits []string `json:"commits"`
	Shallow []string `json:"shallow"`
	LFS     []string `json:"lfs"`
}

// want is the guest's answer to the offer at the same index.
type want struct {
	// Have lists the commits that it was given before.
	Have []string `json:"have"`
	LFS  []string `json:"lfs"`
}

// gitDir is a repository named by its Git folder, whose work tree may be gone.
type gitDir string

func (d gitDir) join(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// command can reach no other repository.
func (d gitDir) command(ctx context.Context, args ...string) *exec.Cmd {
	return gitread.Command(ctx, git.Repo{Dir: string(d)}, slices.Concat([]string{"--git-dir=.", "--work-tree=."}, args)...)
}

func (d gitDir) output(ctx context.Context, args ...string) (string, error) {
	return gitread.Output(d.command(ctx, args...))
}

func (d gitDir) objects(ctx context.Context) (*gitread.Objects, error) {
	return gitread.OpenObjects(func(args ...string) *exec.Cmd { return d.command(ctx, args...) })
}

func (d gitDir) hasCommit(ctx context.Context, id string) bool {
	kind, err := d.output(ctx, "cat-file", "-t", id)
	return err == nil && kind == "commit"
}

// lfsStore is the folder in which Git LFS keeps a repository's content.
type lfsStore string

func (d gitDir) lfsStore(ctx context.Context) (lfsStore, error) {
	storage, err := d.output(ctx, "config", "--default=", "--get", "lfs.storage")
	if !filepath.IsAbs(storage) {
		storage = d.join(cmp.Or(storage, "lfs"))
	}
	return lfsStore(storage), err
}

func (s lfsStore) object(oid string) string {
	return filepath.Join(string(s), "objects", oid[:2], oid[2:4], oid)
}

// pointedAt returns the content's id if a blob is an LFS pointer, or "".
func pointedAt(objects *gitread.Objects, blob string) (string, error) {
	if size, err := objects.Size(blob); err != nil || size > maxPointerSize {
		return "", err
	}
	content, err := objects.Read(blob, maxPointerSize)
	if match := lfsPointer.FindSubmatch(content); match != nil {
		return string(match[1]), nil
	}
	return "", err
}
