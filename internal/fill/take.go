package fill

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"agentbox/internal/git"
)

// givenFile lists, in a guest's Git folder, the LFS content that the host has.
// In the clone's own, it also marks a project for which CheckOut has work.
const givenFile = "agentbox-lfs-v1"

func readManifest(r io.Reader) (manifest, error) {
	var offered manifest
	if err := json.NewDecoder(r).Decode(&offered); err != nil {
		return offered, fmt.Errorf("read the host's offer: %w", err)
	}
	if offered.Version != manifestVersion {
		return offered, fmt.Errorf("the host's offer has version %d, not %d\non the host, run: agentbox update", offered.Version, manifestVersion)
	}
	return offered, nil
}

func (o offer) in(clone string) gitDir { return gitDir(filepath.Join(clone, ".git", o.Module)) }

// Wants answers the host's offer with what the clone lacks.
func Wants(ctx context.Context, clone string, r io.Reader, w io.Writer) error {
	offered, err := readManifest(r)
	if err != nil {
		return err
	}
	wants := make([]want, len(offered.Offers))
	for i, o := range offered.Offers {
		dir := o.in(clone)
		if !exists(dir.join("HEAD")) {
			wants[i].LFS = o.LFS
			continue
		}
		store, err := dir.lfsStore(ctx)
		if err != nil {
			return err
		}
		wants[i].LFS = slices.DeleteFunc(o.LFS, store.has)
		if len(o.Commits) > 0 {
			have, err := dir.output(ctx, "for-each-ref", "--sort=-committerdate", fmt.Sprint("--count=", maxHaves), "--format=%(objectname)", pinRefs)
			if err != nil {
				return err
			}
			wants[i].Have = strings.Fields(have)
		}
	}
	return json.NewEncoder(w).Encode(wants)
}

// Take stores what the host sends in the clone's Git folder. Damaged LFS content
// is left out and reported to warn.
func Take(ctx context.Context, clone string, r io.Reader, warn func(error)) error {
	boundary := make([]byte, boundaryLength)
	if _, err := io.ReadFull(r, boundary); err != nil {
		return err
	}
	parts := multipart.NewReader(r, string(boundary))
	first, err := parts.NextRawPart()
	if err != nil {
		return err
	}
	offered, err := readManifest(first)
	if err != nil {
		return err
	}
	stores := make([]lfsStore, len(offered.Offers))
	for i, o := range offered.Offers {
		if len(o.Commits) > 0 {
			err = o.in(clone).create(ctx, o.Commits[0])
		}
		if err == nil {
			stores[i], err = o.in(clone).lfsStore(ctx)
		}
		if err != nil {
			return err
		}
	}
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { // A wrapped EOF is a stream cut short.
			return offered.record(ctx, clone)
		}
		if err != nil {
			return err
		}
		var i int
		var name string
		if _, err := fmt.Sscan(part.FormName(), &i, &name); err != nil {
			return err
		}
		if name != packPart {
			warn(stores[i].add(name, part))
			continue
		}
		index := offered.Offers[i].in(clone).command(ctx, "index-pack", "--stdin")
		index.Stdin = part
		if err := git.Run(index); err != nil {
			return err
		}
	}
}

// create makes a submodule's Git folder, for objects named like commit.
func (d gitDir) create(ctx context.Context, commit string) error {
	if exists(d.join("HEAD")) {
		return nil
	}
	format := "sha1"
	if len(commit) == 2*sha256.Size {
		format = "sha256"
	}
	if err := (git.Repo{Dir: "/"}).Do(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format, string(d)); err != nil {
		return err
	}
	return git.Run(d.command(ctx, "config", "core.bare", "false"))
}

// record comes last, so that a ref never names a commit that arrived in part.
func (m manifest) record(ctx context.Context, clone string) error {
	for _, o := range m.Offers {
		dir := o.in(clone)
		if err := errors.Join(addLines(dir.join(givenFile), o.LFS), dir.pin(ctx, o.Commits, o.Shallow)); err != nil {
			return err
		}
	}
	return addLines(filepath.Join(clone, ".git", givenFile), nil)
}

func (d gitDir) pin(ctx context.Context, commits, shallow []string) error {
	if len(shallow) > 0 {
		if err := addLines(d.join("shallow"), shallow); err != nil {
			return err
		}
	}
	var updates strings.Builder
	for _, id := range commits {
		fmt.Fprintf(&updates, "update %s%s %[2]s\n", pinRefs, id)
	}
	update := d.command(ctx, "update-ref", "--stdin")
	update.Stdin = strings.NewReader(updates.String())
	return git.Run(update)
}

// readLines takes a missing file for an empty one.
func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// addLines keeps a file of ids sorted.
func addLines(path string, ids []string) error {
	old, err := readLines(path)
	if err != nil {
		return err
	}
	var text []byte
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append(old, ids...)))) {
		text = append(text, id+"\n"...)
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

func (s lfsStore) add(oid string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(s.object(oid)), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(s.object(oid), renameio.WithTempDir(string(s)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, sum), content); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != oid {
		return fmt.Errorf("the host's Git LFS object %.12s is damaged, so its file stays a pointer; check with: git lfs fsck", oid)
	}
	return file.CloseAtomicallyReplace()
}
