// Package homefiles reads the files that the user wants in every sandbox's home folder.
package homefiles

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentbox/internal/secrets"
)

const (
	maxBytes   = 128 << 20
	maxEntries = 20_000
)

// File is named relative to the home folder.
type File struct {
	name string
	// source is where it really lies, which a link may hide.
	source  string
	mode    fs.FileMode
	content []byte
}

// Files are read once, so that what is sent is what was checked.
type Files []File

type reader struct {
	dir            string
	files          Files
	bytes, entries int64
}

// Read follows links, as dotfile managers make them, and leaves out .git. The folder may be missing.
func Read(dir string) (Files, error) {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	r := reader{dir: dir}
	if err := r.read("."); err != nil {
		return nil, fmt.Errorf("read the home files in %s: %w", dir, err)
	}
	return r.files, nil
}

func (r *reader) read(name string) error {
	full := filepath.Join(r.dir, name)
	info, err := os.Stat(full)
	if err != nil {
		return err
	}
	if r.bytes, r.entries = r.bytes+info.Size(), r.entries+1; r.bytes > maxBytes || r.entries > maxEntries {
		return fmt.Errorf("they pass the limit of %d MiB or %d files at %s", maxBytes>>20, maxEntries, name)
	}
	if info.IsDir() {
		return r.readFolder(name)
	}
	if !info.Mode().IsRegular() || name == "." {
		return fmt.Errorf("%s is not a file in a folder", full)
	}
	file := File{name: name, mode: info.Mode().Perm()}
	if file.source, err = filepath.EvalSymlinks(full); err == nil {
		file.content, err = os.ReadFile(file.source)
	}
	r.files = append(r.files, file)
	return err
}

func (r *reader) readFolder(name string) error {
	entries, err := os.ReadDir(filepath.Join(r.dir, name))
	for _, entry := range entries {
		if err == nil && entry.Name() != ".git" {
			err = r.read(path.Join(name, entry.Name()))
		}
	}
	return err
}

// Secrets judges each file by its name, by the name behind a link, and by its content.
func (files Files) Secrets(dir string) (found []secrets.Finding) {
	for _, file := range files {
		reason := cmp.Or(
			secrets.Judge(secrets.File{Path: file.name, Content: file.content}),
			secrets.Judge(secrets.File{Path: file.source, Content: file.content}))
		switch {
		case reason != "":
		case secrets.HoldsLogin(file.content):
			reason = "holds a login"
		case secrets.HoldsPrivateKey(file.content):
			reason = "holds a private key"
		}
		if reason != "" {
			found = append(found, secrets.Finding{Path: filepath.Join(dir, file.name), Reason: reason, Status: secrets.HomeFile})
		}
	}
	return found
}

// Archive writes a tar stream. Each file is writable, since the agents edit their settings.
func (files Files) Archive(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, file := range files {
		if err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: int64(file.mode | 0o600), Size: int64(len(file.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(file.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
