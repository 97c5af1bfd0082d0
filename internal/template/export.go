package template

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// An export is a tar file of, in this order: the manifest, the boot files, and
// each block of the disk that is not all zeros, as blockPrefix and its offset.
const (
	exportVersion = 1
	manifestFile  = "agentbox-template.json"
	blockPrefix   = "disk/"
	platform      = "linux/amd64"
)

type manifest struct {
	Version  int    `json:"version"`
	Platform string `json:"platform"`
	Name     string `json:"name"`
	Digest   string `json:"digest"`
	Template record `json:"template"`
}

// Export writes a named template to a file that only its owner may read. The
// file appears whole, and replaces nothing but an earlier export.
func (s Store) Export(ctx context.Context, name, path string) error {
	name, err := Normalize(name)
	if err != nil {
		return err
	}
	found, err := s.Lookup(name)
	if err != nil {
		return err
	}
	if err := checkReplaceable(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := writeExport(ctx, tar.NewWriter(file), name, found); err != nil {
		return fmt.Errorf("export %s: %w", name, err)
	}
	return file.CloseAtomicallyReplace()
}

func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if first, err := tar.NewReader(file).Next(); info.Size() == 0 || err == nil && first.Name == manifestFile {
			return nil
		}
	}
	return fmt.Errorf("%s exists and is not an exported template\nname a new file", path)
}

func writeExport(ctx context.Context, archive *tar.Writer, name string, t Template) error {
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: t.Created}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	description, err := json.Marshal(manifest{exportVersion, platform, name, t.Digest, t.record()})
	if err != nil {
		return err
	}
	if err := add(manifestFile, description); err != nil {
		return err
	}
	for _, file := range bootFiles(t.Modules) {
		content, err := os.ReadFile(filepath.Join(t.Dir, file))
		if err != nil {
			return err
		}
		if err := add(file, content); err != nil {
			return err
		}
	}
	err = eachBlock(ctx, t.Disk(), func(offset int64, block []byte) error { return add(fmt.Sprint(blockPrefix, offset), block) })
	if err != nil {
		return err
	}
	return archive.Close()
}
