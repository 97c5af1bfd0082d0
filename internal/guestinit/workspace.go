package guestinit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// prepareWorkspace makes the clone's folder on the first boot. On later ones it
// clears the locks of Git commands that an unclean stop cut short.
func prepareWorkspace(workspace string) error {
	if workspace == "" { // a template's builder
		return nil
	}
	gitDir := filepath.Join(workspace, ".git")
	if _, err := os.Lstat(gitDir); err == nil {
		warn(removeStaleLocks(gitDir))
		return nil
	}
	if err := os.MkdirAll(workspace, 0o755); err != nil {
		return err
	}
	// The project may lie under a folder that is private here, such as /root.
	for dir := filepath.Dir(workspace); dir != "/"; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if err := os.Chmod(dir, info.Mode()|0o055); err != nil {
			return err
		}
	}
	return os.Chown(workspace, agentID, agentID)
}

func removeStaleLocks(gitDir string) error {
	return filepath.WalkDir(gitDir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && filepath.Dir(path) == filepath.Join(gitDir, "objects") && len(entry.Name()) == 2:
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}

// settleClone makes each later commit durable by the time Git reports it. Git
// syncs a ref's content but not the rename that publishes it, so the folders
// that hold refs are marked for synchronous updates, which new folders inherit.
func settleClone(workspace string) error {
	gitDir := filepath.Join(workspace, ".git")
	err := filepath.WalkDir(filepath.Join(gitDir, "refs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return markSynchronous(path)
	})
	err = errors.Join(err, markSynchronous(gitDir))
	unix.Sync()
	return err
}

func markSynchronous(dir string) error {
	const dirSync = 0x10000 // FS_DIRSYNC_FL
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	flags, err := unix.IoctlGetUint32(int(folder.Fd()), unix.FS_IOC_GETFLAGS)
	if err != nil {
		return err
	}
	return unix.IoctlSetPointerInt(int(folder.Fd()), unix.FS_IOC_SETFLAGS, int(flags|dirSync))
}
