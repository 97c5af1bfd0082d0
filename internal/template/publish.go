package template

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentbox/internal/statefile"
)

// publish moves a finished folder into the store in one rename, and then points
// a canonical name at it. The caller holds the store's lock.
func (s Store) publish(dir, name string, stored record) (Template, error) {
	names, err := s.names()
	if err != nil {
		return Template{}, err
	}
	digest, size, err := measure(filepath.Join(dir, diskFile))
	if err != nil {
		return Template{}, err
	}
	stored.Version, stored.Created, stored.Size = formatVersion, time.Now().UTC(), size
	if err := statefile.Write(filepath.Join(dir, recordFile), stored); err != nil {
		return Template{}, err
	}
	if err := filepath.WalkDir(dir, seal); err != nil {
		return Template{}, err
	}
	if err := os.Rename(dir, filepath.Join(s.Dir, digest)); err != nil && !errors.Is(err, fs.ErrExist) {
		return Template{}, err
	}
	names.Digests[name] = digest
	if err := statefile.Write(filepath.Join(s.Dir, namesFile), names); err != nil {
		return Template{}, err
	}
	return s.load(digest, names)
}

func measure(disk string) (digest string, size int64, err error) {
	file, err := os.Open(disk)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", 0, err
	}
	var status syscall.Stat_t
	if err := syscall.Stat(disk, &status); err != nil {
		return "", 0, err
	}
	return hex.EncodeToString(hash.Sum(nil)), status.Blocks * 512, nil
}

// seal makes a file read-only and durable. Folders stay writable, so that a
// plain rm -r can delete a store.
func seal(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !entry.IsDir() {
		if err := file.Chmod(0o444); err != nil {
			return err
		}
	}
	return file.Sync()
}
