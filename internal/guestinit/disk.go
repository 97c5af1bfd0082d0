package guestinit

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	diskDevice = "/dev/vda"
	newRoot    = "/disk"
)

type filesystem struct {
	kind, target string
	flags        uintptr
	options      string
}

func mountAll(filesystems ...filesystem) error {
	for _, f := range filesystems {
		if err := os.MkdirAll(f.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(f.kind, f.target, f.kind, f.flags, f.options); err != nil {
			return fmt.Errorf("mount %s: %w", f.target, err)
		}
	}
	return nil
}

// switchToDisk makes the disk the root, and mounts what programs expect on it.
func switchToDisk(workspace string) error {
	if err := await("the disk", func() bool { return unix.Access(diskDevice, unix.F_OK) == nil }); err != nil {
		return err
	}
	if err := os.MkdirAll(newRoot, 0o755); err != nil {
		return err
	}
	// Zeroing inode tables in the background would only fill the host's disk.
	// Without delayed allocation, a commit's own sync also saves the files that it was made from.
	if err := unix.Mount(diskDevice, newRoot, "ext4", unix.MS_NOATIME, "noinit_itable,discard,nodelalloc"); err != nil {
		return err
	}
	for _, dir := range []string{"/dev", "/proc", "/sys"} {
		if err := os.MkdirAll(newRoot+dir, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(dir, newRoot+dir, "", unix.MS_MOVE, ""); err != nil {
			return fmt.Errorf("move %s: %w", dir, err)
		}
	}
	if err := enterRoot(); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := growRoot(); err != nil {
		return fmt.Errorf("grow the file system: %w", err)
	}
	filesystems := []filesystem{
		{"devpts", "/dev/pts", unix.MS_NOSUID | unix.MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
		{"tmpfs", "/dev/shm", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"},
		{"cgroup2", "/sys/fs/cgroup", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC, ""},
	}
	// Some hosts mount removable disks under /run, and a clone there must last.
	if !strings.HasPrefix(workspace, "/run/") {
		filesystems = append(filesystems,
			filesystem{"tmpfs", "/run", unix.MS_NOSUID | unix.MS_NODEV, "mode=755"},
			filesystem{"tmpfs", "/run/lock", unix.MS_NOSUID | unix.MS_NODEV, "mode=1777"})
	}
	return mountAll(filesystems...)
}

func enterRoot() error {
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	if err := unix.Chroot("."); err != nil {
		return err
	}
	return os.Chdir("/")
}

// growRoot spreads the template's file system over the whole disk. The kernel
// does nothing when it is that size already.
func growRoot() error {
	const ext4ResizeFS = 0x40086610
	disk, err := os.Open(diskDevice)
	if err != nil {
		return err
	}
	defer disk.Close()
	bytes, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	defer root.Close()
	var stats unix.Statfs_t
	if err := unix.Statfs("/", &stats); err != nil {
		return err
	}
	blocks := uint64(bytes / stats.Bsize)
	return ioctl(root, ext4ResizeFS, unsafe.Pointer(&blocks))
}

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
