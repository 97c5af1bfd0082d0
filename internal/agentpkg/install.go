package agentpkg

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Install unpacks an archive from Fetch into the file tree at root, which
// stands for a guest's "/", and links the command into /usr/local/bin.
func (p Package) Install(ctx context.Context, archive, root string) error {
	tree, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer tree.Close()
	if err := p.unpack(ctx, archive, tree); err != nil {
		return fmt.Errorf("unpack %s: %w", p.spec, err)
	}
	const bin = "usr/local/bin"
	if err := makePublicDir(tree, bin); err != nil {
		return err
	}
	return tree.Symlink(p.Program(), path.Join(bin, p.Command))
}

func (p Package) unpack(ctx context.Context, archive string, tree *os.Root) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(stream)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err := tree.Stat("." + p.Program())
			return err
		}
		if err != nil {
			return err
		}
		name, wanted := strings.CutPrefix(header.Name, p.folder)
		if !wanted || header.Typeflag == tar.TypeDir {
			continue
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) {
			return fmt.Errorf("%q is not a plain file within the package", header.Name)
		}
		if err := writePublicFile(tree, path.Join(".", p.Dir(), name), header.FileInfo().Mode(), entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// writePublicFile ignores the host's umask, since the guest's user is not the owner.
func writePublicFile(tree *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := makePublicDir(tree, path.Dir(name)); err != nil {
		return err
	}
	file, err := tree.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(0o644|mode&0o111), file.Close())
}

func makePublicDir(tree *os.Root, dir string) error {
	if err := tree.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for ; dir != "."; dir = path.Dir(dir) {
		if err := tree.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}
