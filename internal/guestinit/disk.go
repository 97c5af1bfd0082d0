package guestinit

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentbox/internal/guestconf"
	"agentbox/internal/guestinit/early"
)

const (
	diskDevice = "/dev/vda"
	newRoot    = "/disk"
)

// switchToDisk makes the disk the root, and mounts what programs expect on it.
func switchToDisk(workspace string) error {
	if err := early.Await("the disk", func() bool { return unix.Access(diskDevice, unix.F_OK) == nil }); err != nil {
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
	if workspace != "" {
		warn(lendProgram())
	}
	if err := enterRoot(); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	// The template leaves room enough for what can be written meanwhile.
	go func() { warn(growRoot()) }()
	filesystems := []early.Filesystem{
		{Kind: "devpts", Target: "/dev/pts", Flags: unix.MS_NOSUID | unix.MS_NOEXEC, Options: "gid=5,mode=620,ptmxmode=666"},
		{Kind: "tmpfs", Target: "/dev/shm", Flags: unix.MS_NOSUID | unix.MS_NODEV, Options: "mode=1777"},
		{Kind: "cgroup2", Target: "/sys/fs/cgroup", Flags: unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
	}
	// Some hosts mount removable disks under /run, and a clone there must last.
	if !strings.HasPrefix(workspace, "/run/") {
		filesystems = append(filesystems,
			early.Filesystem{Kind: "tmpfs", Target: "/run", Flags: unix.MS_NOSUID | unix.MS_NODEV, Options: "mode=755"},
			early.Filesystem{Kind: "tmpfs", Target: "/run/lock", Flags: unix.MS_NOSUID | unix.MS_NODEV, Options: "mode=1777"})
	}
	return early.Mount(filesystems...)
}

// lendProgram shows this program at its path on the disk. It is in memory
// already, and always of the host's release.
func lendProgram() error {
	path := newRoot + guestconf.Binary
	if _, err := os.Lstat(path); err != nil {
		if err := os.WriteFile(path, nil, 0o755); err != nil {
			return err
		}
	}
	return unix.Mount("/init", path, "", unix.MS_BIND, "")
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
