package filecopy

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"agentbox/internal/safetext"
)

const (
	maxEntries = 200_000
	maxName    = 1024
	// namedPaths is how many left-out or clashing paths a message names.
	namedPaths = 10
)

// Options are the receiver's decisions.
type Options struct {
	// Force replaces files that differ.
	Force bool
	// MaxBytes bounds the files' total size.
	MaxBytes int64
	// FromGuest leaves out what could act on the host or mislead its user.
	FromGuest bool
}

// Result is what Unpack did.
type Result struct {
	Files int
	Bytes int64
	// LeftOut names the first few entries that were not taken, with the reasons.
	LeftOut      []string
	LeftOutCount int
}

// String is safe to print.
func (r Result) String() string {
	text := fmt.Sprintf("Copied %d files (%s).", r.Files, units.BytesSize(float64(r.Bytes)))
	if r.Files == 1 {
		text = strings.Replace(text, "files", "file", 1)
	}
	if r.LeftOutCount > 0 {
		text += fmt.Sprintf(" Left out %d:\n  %s", r.LeftOutCount, strings.Join(r.LeftOut, "\n  "))
	}
	return text
}

// arrival is a copy on its way to a target. Its paths are relative to root.
type arrival struct {
	Options
	Result
	root           *os.Root
	staged, target string
	folders        map[string]bool
}

// Unpack makes target what Pack was given; an existing folder is added to. The
// copy is staged and checked first, so a refusal changes nothing.
func Unpack(r io.Reader, target string, options Options) (Result, error) {
	dir, name := filepath.Split(target)
	if info, err := os.Lstat(target); err == nil && info.IsDir() {
		dir, name = target, "."
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	staging, err := os.MkdirTemp(dir, ".agentbox-cp-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(staging)
	a := arrival{Options: options, root: root, staged: path.Join(filepath.Base(staging), "copy"), target: name, folders: map[string]bool{}}
	if err := a.stage(r); err != nil {
		return Result{}, err
	}
	if _, err := root.Lstat(a.staged); err != nil {
		return Result{}, errors.New("the source is not a file or a folder")
	}
	return a.Result, a.land()
}

func (a *arrival) stage(r io.Reader) error {
	archive := tar.NewReader(r)
	for range maxEntries + 1 {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			rest, err := io.ReadAll(io.LimitReader(r, int64(len(endMark))+1))
			if err == nil && string(rest) != endMark {
				err = errors.New("the copy was cut short")
			}
			return err
		}
		if err != nil {
			return err
		}
		if err := a.stageEntry(header, archive); err != nil {
			return err
		}
	}
	return fmt.Errorf("a copy holds at most %d files and folders\npack them into an archive first", maxEntries)
}

func (a *arrival) stageEntry(header *tar.Header, content io.Reader) error {
	name := header.Name
	if len(name) > maxName || !filepath.IsLocal(name) || path.Clean(name) != name {
		return fmt.Errorf("the copy holds the unusable name %.100q", name)
	}
	if name != "." && !a.folders[path.Dir(name)] {
		return nil // Its folder was left out, or is a link.
	}
	if reason := a.objection(header); reason != "" {
		if a.LeftOutCount++; a.LeftOutCount <= namedPaths {
			a.LeftOut = append(a.LeftOut, safetext.Line(name)+": "+reason)
		}
		return nil
	}
	staged := path.Join(a.staged, name)
	switch header.Typeflag {
	case tar.TypeDir:
		a.folders[name] = true
		return a.root.Mkdir(staged, 0o755)
	case tar.TypeSymlink:
		return a.root.Symlink(header.Linkname, staged)
	}
	if header.Size > a.MaxBytes-a.Bytes {
		return fmt.Errorf("the copy is larger than %s\nraise the limit with AGENTBOX_FETCH_LIMIT", units.BytesSize(float64(a.MaxBytes)))
	}
	a.Files, a.Bytes = a.Files+1, a.Bytes+header.Size
	file, err := a.root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o600|header.Mode&0o155))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (a *arrival) objection(header *tar.Header) string {
	switch base := path.Base(header.Name); {
	case !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, header.Typeflag):
		return "not a file, folder or link"
	case !a.FromGuest:
		return ""
	case strings.EqualFold(base, ".git"):
		return "Git would obey its settings and hooks"
	case strings.ContainsFunc(base, isUnprintable):
		return "its name holds unprintable characters"
	case header.Typeflag == tar.TypeSymlink && !staysInside(header.Name, header.Linkname):
		return "a link that leads out of the copy"
	case slices.Contains(strings.Split(strings.ToLower(header.Linkname), "/"), ".git"):
		return "a link that leads into .git"
	}
	return ""
}

func isUnprintable(r rune) bool { return r != '\\' && safetext.Line(string(r)) != string(r) }

// staysInside takes ".." only at the start of a link's text, where it cannot
// follow another link.
func staysInside(name, link string) bool {
	descent := strings.TrimPrefix(link, "./")
	for strings.HasPrefix(descent, "../") {
		descent = descent[len("../"):]
	}
	if descent != ".." && slices.Contains(strings.Split(descent, "/"), "..") {
		return false
	}
	return name != "." && !path.IsAbs(link) && filepath.IsLocal(path.Join(path.Dir(name), link))
}
