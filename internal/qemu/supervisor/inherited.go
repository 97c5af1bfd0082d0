package supervisor

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// closeInherited closes what the user's shell left open. Such a
// descriptor would otherwise pass into QEMU's jail, and keep the user's
// pipeline or lock open for as long as the sandbox runs.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return fmt.Errorf("list inherited descriptors: %w", err)
	}
	syscall.CloseOnExec(reportFD)
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// All that Go opens is marked close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > reportFD && flags&unix.FD_CLOEXEC == 0 {
			_ = syscall.Close(fd)
		}
	}
	return nil
}
