package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentbox/internal/statefile"
)

// Derive stores a changed copy of base's disk, with base's kernel, and points
// the name at it. writeDisk fills the empty file at path with a raw image. The
// store hashes those bytes and never parses them.
func (s Store) Derive(ctx context.Context, name string, base Template, writeDisk func(ctx context.Context, path string) error) (Template, error) {
	name, err := Normalize(name)
	if err != nil {
		return Template{}, err
	}
	return s.receive(ctx, func(dir string) (Template, error) {
		for _, file := range bootFiles(base.Modules) {
			if err := os.Link(filepath.Join(base.Dir, file), filepath.Join(dir, file)); err != nil {
				return Template{}, err
			}
		}
		disk := filepath.Join(dir, diskFile)
		if err := os.WriteFile(disk, nil, 0o600); err != nil {
			return Template{}, err
		}
		if err := writeDisk(ctx, disk); err != nil {
			return Template{}, fmt.Errorf("copy the builder's disk: %w", err)
		}
		info, err := os.Stat(disk)
		if err != nil {
			return Template{}, err
		}
		if info.Size() < base.Capacity || info.Size() > maxCapacity {
			return Template{}, fmt.Errorf("the builder's disk has %d bytes, and must have from %d to %d", info.Size(), base.Capacity, maxCapacity)
		}
		return s.publishNew(ctx, dir, name, base.record())
	})
}

// receive lends fill an empty template folder under the store's lock, and
// deletes whatever fill has not published.
func (s Store) receive(ctx context.Context, fill func(dir string) (Template, error)) (Template, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Template{}, err
	}
	defer unlock()
	dir := filepath.Join(s.Dir, transitDir)
	if err := os.RemoveAll(dir); err != nil {
		return Template{}, err
	}
	defer os.RemoveAll(dir)
	if err := os.MkdirAll(filepath.Join(dir, modulesDir), 0o700); err != nil {
		return Template{}, err
	}
	return fill(dir)
}

func (s Store) publishNew(ctx context.Context, dir, name string, stored record) (Template, error) {
	digest, err := digestOf(ctx, dir, stored.Modules)
	if err != nil {
		return Template{}, err
	}
	stored.Created = time.Now().UTC()
	return s.publish(dir, name, digest, stored)
}

// publish moves a finished folder into the store in one rename, and then points
// a canonical name at it. The caller holds the store's lock.
func (s Store) publish(dir, name, digest string, stored record) (Template, error) {
	names, err := s.names()
	if err != nil {
		return Template{}, err
	}
	var disk syscall.Stat_t
	if err := syscall.Stat(filepath.Join(dir, diskFile), &disk); err != nil {
		return Template{}, err
	}
	stored.Version, stored.Size, stored.Capacity = formatVersion, disk.Blocks*512, disk.Size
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
	if err := s.writeNames(names); err != nil {
		return Template{}, err
	}
	return s.read(digest, names)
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
