package guestinit

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func ignoredSignals() []os.Signal {
	return []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGPIPE}
}

// powerOff gives programs a moment to end, leaves the disk clean and ends QEMU.
func powerOff() {
	// Interactive shells ignore SIGTERM.
	_ = unix.Kill(-1, unix.SIGTERM)
	_ = unix.Kill(-1, unix.SIGHUP)
	awaitPrograms(5 * time.Second)
	_ = unix.Kill(-1, unix.SIGKILL)
	awaitPrograms(2 * time.Second)
	unix.Sync()
	warn(unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	// QEMU runs with -no-reboot, so a restart ends it.
	warn(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}

func awaitPrograms(limit time.Duration) {
	for deadline := time.Now().Add(limit); programsRun() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
}

// programsRun tells programs from kernel threads, which have no executable.
func programsRun() bool {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	return slices.ContainsFunc(processes, func(process string) bool {
		_, err := os.Readlink(process + "/exe")
		return err == nil && process != "/proc/1"
	})
}

// warn reports on the console what is not worth failing for.
func warn(err error) {
	if err != nil {
		log.Print(err)
	}
}
