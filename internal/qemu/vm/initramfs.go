package vm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cavaliergopher/cpio"
	"golang.org/x/sys/unix"
)

// buildInitramfs packs the guest binary as /init, with the modules it loads. It
// is made for each boot, so a guest cannot change the init that it runs next.
func buildInitramfs(init string, modules []string) (*os.File, error) {
	fd, err := unix.MemfdCreate("initramfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("build the initramfs: %w", err)
	}
	file := os.NewFile(uintptr(fd), "initramfs")
	archive := cpio.NewWriter(file)
	err = errors.Join(
		addFile(archive, "init", init),
		archive.WriteHeader(&cpio.Header{Name: "modules", Mode: cpio.TypeDir | 0o755}))
	for i, module := range modules {
		err = errors.Join(err, addFile(archive, fmt.Sprintf("modules/%02d-%s", i, filepath.Base(module)), module))
	}
	if err = errors.Join(err, archive.Close()); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("build the initramfs: %w", err)
	}
	return file, nil
}

func addFile(archive *cpio.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
