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

const binDir = "usr/local/bin"

// Install unpacks an archive from Fetch into the file tree at root, which
// stands for a guest's "/", and links the command into /usr/local/bin.
func (p Package) Install(ctx context.Context, archive, root string) error {
	tree, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer tree.Close()
	err = p.eachFile(ctx, archive, func(name string, info fs.FileInfo, content io.Reader) error {
		return writePublicFile(tree, path.Join(".", p.Dir(), name), publicMode(info), content)
	})
	if err != nil {
		return fmt.Errorf("unpack %s: %w", p.spec, err)
	}
	if err := makePublicDir(tree, binDir); err != nil {
		return err
	}
	return tree.Symlink(p.Program(), path.Join(binDir, p.Command))
}

// eachFile visits the files that are installed, by their names within Dir.
func (p Package) eachFile(ctx context.Context, archive string, visit func(string, fs.FileInfo, io.Reader) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries, missing := tar.NewReader(stream), fmt.Errorf("%s: %w", p.program, fs.ErrNotExist)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return missing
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
		if name == p.program {
			missing = nil
		}
		if err := visit(name, header.FileInfo(), entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func publicMode(info fs.FileInfo) fs.FileMode { return 0o644 | info.Mode()&0o111 }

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
	return errors.Join(err, file.Chmod(mode), file.Close())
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
