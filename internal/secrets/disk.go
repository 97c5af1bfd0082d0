package secrets

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

var (
	dependencyFolder = regexp.MustCompile(`(^|/)(node_modules|site-packages|dist-packages|vendor|bower_components|pkg/mod|\.cargo/registry)/`)
	fixtureFolder    = regexp.MustCompile(`(?i)/_*(tests?|testdata|specs?|fixtures?|examples?|selftest)_*/`)
)

func (s *scanner) scanFile(path string, status Status) {
	if !Suspect(path) {
		return
	}
	file, regular := readRegular(s.repo.Dir, path)
	if !regular {
		return
	}
	// Installed packages are full of published look-alikes. Only a real key
	// outside their tests may be the user's own.
	if at := dependencyFolder.FindStringIndex(path); at != nil && status == Ignored {
		if !privateKey.Match(file.Content) || fixtureFolder.MatchString(path[at[0]:]) {
			return
		}
	}
	s.add(path, Judge(file), status)
}

// readRegular reads a regular file that is reached without a symbolic link.
func readRegular(top, path string) (file File, regular bool) {
	unread := File{Path: path, Unread: true}
	full := filepath.Join(top, path)
	info, err := os.Lstat(full)
	if err != nil {
		return unread, errors.Is(err, fs.ErrPermission)
	}
	if !info.Mode().IsRegular() || !direct(full) {
		return File{}, false
	}
	if info.Size() > MaxContent {
		return unread, true
	}
	// The flags hold if the file has been swapped since the look above.
	opened, err := os.OpenFile(full, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return unread, true
	}
	defer opened.Close()
	content, err := io.ReadAll(io.LimitReader(opened, MaxContent))
	return File{Path: path, Content: content, Unread: err != nil}, true
}

// direct reports whether a path exists and passes through no symbolic link.
func direct(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path
}

// scanFolder covers a submodule or nested repository. It walks the disk, since
// running git there would obey that repository's configuration.
func (s *scanner) scanFolder(ctx context.Context, folder string, status Status) error {
	root := filepath.Join(s.repo.Dir, folder)
	if !direct(root) {
		return nil
	}
	return filepath.WalkDir(root, func(full string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(full, s.repo.Dir+"/")
		switch {
		case err != nil:
			s.add(path, "a folder that could not be checked", status)
		case entry.IsDir() && entry.Name() == ".git":
			if err := s.scanConfigs(ctx, full); err != nil {
				return err
			}
			return fs.SkipDir
		case !entry.IsDir():
			s.scanFile(path, status)
		}
		return ctx.Err()
	})
}
