package fill

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
)

// Content is the content of a Git LFS file.
type Content struct {
	OID string
	// Name is a path that points at it, and File is where it is stored.
	Name, File string
}

// NewContent lists, in a guest, the LFS content that a repository's commits point
// at and that the host did not give.
func NewContent(ctx context.Context, repo git.Repo, commonDir string) ([]Content, error) {
	dir := gitDir(commonDir)
	store, err := dir.lfsStore(ctx)
	if err != nil {
		return nil, err
	}
	fresh, err := store.notGiven()
	if err != nil || len(fresh) == 0 {
		return nil, err
	}
	stashes, err := repo.Output(ctx, "stash", "list", "--format=%H")
	if err != nil {
		return nil, err
	}
	objects, err := dir.objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	var found []Content
	list := gitread.Command(ctx, repo, "rev-list", "--objects", "--all", "--indexed-objects", "--stdin", "--missing=allow-any", "--filter=object:type=blob")
	list.Stdin = strings.NewReader(stashes)
	err = gitread.Each(list, '\n', func(line string) error {
		blob, name, _ := strings.Cut(line, " ")
		if name == "" {
			return nil
		}
		oid, err := pointedAt(objects, blob)
		if fresh[oid] {
			delete(fresh, oid)
			found = append(found, Content{OID: oid, Name: name, File: store.object(oid)})
		}
		return err
	})
	return found, err
}

func (s lfsStore) notGiven() (map[string]bool, error) {
	given, err := readLines(filepath.Join(filepath.Dir(string(s)), givenFile))
	if err != nil {
		return nil, err
	}
	fresh := map[string]bool{}
	err = filepath.WalkDir(filepath.Join(string(s), "objects"), func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			if _, known := slices.BinarySearch(given, file.Name()); !known {
				fresh[file.Name()] = true
			}
		}
		return err
	})
	if os.IsNotExist(err) {
		err = nil
	}
	return fresh, err
}

// HostHas returns a test of whether the host's repository holds some LFS
// content. The test takes only well-formed ids.
func HostHas(ctx context.Context, repo git.Repo) (func(oid string) bool, error) {
	common, err := gitread.CommonDir(ctx, repo)
	if err != nil {
		return nil, err
	}
	store, err := gitDir(common).lfsStore(ctx)
	return store.has, err
}
