package filecopy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// land moves the staged copy into place, unless anything there is in its way.
func (a *arrival) land() error {
	var moves, clashes []string
	err := filepath.WalkDir(filepath.Join(a.root.Name(), a.staged), func(staged string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(filepath.Join(a.root.Name(), a.staged), staged)
		if err != nil {
			return err
		}
		target := path.Join(a.target, name)
		old, err := a.root.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			moves = append(moves, name)
			if entry.IsDir() {
				return fs.SkipDir
			}
		case err != nil:
			return err
		case old.IsDir() != entry.IsDir():
			return fmt.Errorf("nothing was copied: %q exists, and only one of the two is a folder", filepath.Join(a.root.Name(), target))
		case old.IsDir() || old.Mode().Type() == entry.Type() && a.same(path.Join(a.staged, name), target, old):
		case a.Force:
			moves = append(moves, name)
		default:
			clashes = append(clashes, fmt.Sprintf("%q", filepath.Join(a.root.Name(), target)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(clashes) > 0 {
		return fmt.Errorf("nothing was copied, since it would replace %d of the files there:\n  %s\nreplace them with --force",
			len(clashes), strings.Join(clashes[:min(len(clashes), namedPaths)], "\n  "))
	}
	for _, name := range moves {
		if err := a.root.Rename(path.Join(a.staged, name), path.Join(a.target, name)); err != nil {
			return err
		}
	}
	return nil
}

// same compares two files, or two links.
func (a *arrival) same(staged, target string, old fs.FileInfo) bool {
	read := a.root.Readlink
	if old.Mode().IsRegular() {
		read = a.digest
	}
	first, firstErr := read(staged)
	second, secondErr := read(target)
	return firstErr == nil && secondErr == nil && first == second
}

func (a *arrival) digest(name string) (string, error) {
	file, err := a.root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return string(sum.Sum(nil)), err
}
