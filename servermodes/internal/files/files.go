// Package files reads and writes beneath one folder. No path leaves it, even if
// a link is swapped in meanwhile.
package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The errors that a caller's path can cause. A missing one matches fs.ErrNotExist.
var (
	ErrEscapes      = errors.New("path escapes workspace root")
	ErrPathRequired = errors.New("path required")
	ErrIsDir        = errors.New("path is a directory")
	ErrNotDir       = errors.New("not a directory")
	ErrNotRegular   = errors.New("not a regular file")
	ErrInvalid      = errors.New("invalid path")
)

// Root is a folder, given by its absolute path without links. Paths are
// relative to it, and their leading slashes are dropped.
type Root struct{ Dir string }

// Entry is a name in a folder. A link is described by its target, if that is under the root.
type Entry struct {
	Name  string
	IsDir bool
	Size  int64
}

// within calls do with the open root and the path in the form that it takes.
func (r Root) within(path string, do func(root *os.Root, name string) error) error {
	name := filepath.Clean(strings.TrimLeft(path, "/"))
	if !filepath.IsLocal(name) {
		return ErrEscapes
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = do(root, name)
	if err == nil {
		return nil
	}
	// The os package does not export this error, so it is taken from a known case.
	_, escape := root.Lstat("..")
	switch {
	case errors.Is(err, errors.Unwrap(escape)):
		return ErrEscapes
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EEXIST):
		return ErrNotDir
	case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.ELOOP):
		return ErrInvalid
	}
	return err
}

// Open opens a regular file. For a folder the error is ErrIsDir.
func (r Root) Open(path string) (file *os.File, err error) {
	err = r.within(path, func(root *os.Root, name string) error {
		// Without O_NONBLOCK a named pipe would hold the call for ever.
		if file, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
			return err
		}
		info, err := file.Stat()
		switch {
		case err != nil:
		case info.IsDir():
			err = ErrIsDir
		case !info.Mode().IsRegular():
			err = ErrNotRegular
		default:
			return nil
		}
		file.Close()
		file = nil
		return err
	})
	return file, err
}

// List returns a folder's entries, sorted by name.
func (r Root) List(path string) ([]Entry, error) {
	var entries []Entry
	err := r.within(path, func(root *os.Root, name string) error {
		dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		children, err := dir.Readdirnames(-1)
		slices.Sort(children)
		for _, child := range children {
			entry := Entry{Name: child}
			if info, err := root.Stat(filepath.Join(name, child)); err == nil {
				entry.IsDir, entry.Size = info.IsDir(), info.Size()
			}
			entries = append(entries, entry)
		}
		return err
	})
	return entries, err
}

// Write replaces a file, keeping its mode and making its folders. If content
// fails, the old file stays. A link under the root is replaced, not followed.
func (r Root) Write(path string, content io.Reader) (size int64, err error) {
	err = r.within(path, func(root *os.Root, name string) error {
		if name == "." {
			return ErrPathRequired
		}
		old, err := root.Stat(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if old != nil && old.IsDir() {
			return ErrIsDir
		}
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		partial := filepath.Join(filepath.Dir(name), ".upload-"+rand.Text())
		file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		if old != nil {
			err = file.Chmod(old.Mode().Perm())
		}
		if err == nil {
			size, err = io.Copy(file, content)
		}
		if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
			err = root.Rename(partial, name)
		}
		if err != nil {
			_ = root.Remove(partial)
		}
		return err
	})
	return size, err
}

// Remove deletes a file, or a link and never its target. For a folder the error is ErrIsDir.
func (r Root) Remove(path string) error {
	return r.within(path, func(root *os.Root, name string) error {
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		if info.IsDir() {
			return ErrIsDir
		}
		return root.Remove(name)
	})
}

// MakeDir makes a folder if it is missing, and returns its absolute path without links.
func (r Root) MakeDir(path string) (dir string, err error) {
	err = r.within(path, func(root *os.Root, name string) error {
		if _, err := root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := root.MkdirAll(name, 0o755); err != nil {
			return err
		}
		dir, err = filepath.EvalSymlinks(filepath.Join(r.Dir, name))
		return err
	})
	return dir, err
}
