package template

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// blockSize is the unit in which files are hashed and exported. It is part of both formats.
const blockSize = 1 << 20

// bootFiles are a template's files apart from its disk and its record.
func bootFiles(modules []string) []string {
	files := []string{kernelFile}
	for _, module := range modules {
		files = append(files, path.Join(modulesDir, module))
	}
	return files
}

// digestOf hashes all that a guest boots from. Zeros are left out, since a
// builder's disk is tens of gigabytes of holes.
func digestOf(ctx context.Context, dir string, modules []string) (string, error) {
	hash := sha256.New()
	for _, name := range append(bootFiles(modules), diskFile) {
		file := filepath.Join(dir, name)
		info, err := os.Stat(file)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "file %q %d\n", name, info.Size())
		err = eachBlock(ctx, file, func(offset int64, block []byte) error {
			fmt.Fprintf(hash, "block %d\n", offset)
			_, err := hash.Write(block)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// eachBlock visits the blocks that are not all zeros, whether the file system
// stores zeros as holes or not.
func eachBlock(ctx context.Context, path string, visit func(offset int64, block []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	block, zeros := make([]byte, blockSize), make([]byte, blockSize)
	for offset := int64(0); ctx.Err() == nil; offset += blockSize {
		data, err := file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err != nil {
			return err
		}
		offset = data - data%blockSize
		n, err := file.ReadAt(block, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !bytes.Equal(block[:n], zeros[:n]) {
			if err := visit(offset, block[:n]); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
