// Package filecopy moves a file or folder over a stream. The receiver trusts
// nothing in it: names, links, modes and sizes are all checked.
package filecopy

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// endMark follows the archive, since tar alone cannot tell that it was cut short
// between two entries.
const endMark = "end of agentbox copy 1\n"

// Pack writes the file or folder at source, under the name ".". Links inside a
// folder are sent as links.
func Pack(w io.Writer, source string) error {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	err = filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(source, path)
		if err != nil {
			return err
		}
		return packEntry(archive, path, name, entry)
	})
	if err == nil {
		err = archive.Close()
	}
	if err == nil {
		_, err = io.WriteString(w, endMark)
	}
	return err
}

func packEntry(archive *tar.Writer, path, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	// Every special file travels as a FIFO, for the receiver to name as left out.
	header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Typeflag: tar.TypeFifo}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	if err := archive.WriteHeader(&header); err != nil || header.Size == 0 {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.CopyN(archive, file, header.Size); err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	return nil
}
