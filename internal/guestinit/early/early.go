// Package early is the first phase of a guest's boot, which is the same for every sandbox.
package early

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentbox/internal/link"

	"golang.org/x/sys/unix"
)

// Boot loads the drivers, and opens the port to the host.
func Boot() (net.Conn, error) {
	if err := Mount(
		Filesystem{"devtmpfs", "/dev", unix.MS_NOSUID, "mode=755"},
		Filesystem{"proc", "/proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC, ""},
		Filesystem{"sysfs", "/sys", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC, ""},
	); err != nil {
		return nil, err
	}
	// The host numbers the modules in the order in which they must load.
	modules, err := filepath.Glob("/modules/*")
	if err != nil {
		return nil, err
	}
	for _, module := range modules {
		if err := loadModule(module); err != nil {
			return nil, fmt.Errorf("load %s: %w", module, err)
		}
	}
	var port *os.File
	err = Await("the port to the host", func() bool {
		port = openPort()
		return port != nil
	})
	return serialPort{port}, err
}

func loadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.FinitModule(int(file.Fd()), "", 0)
}

// openPort returns nil until the port exists and the host is attached to it,
// before which a read would give end-of-file.
func openPort() *os.File {
	names, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
	for _, path := range names {
		if name, _ := os.ReadFile(path); strings.TrimSpace(string(name)) != link.PortName {
			continue
		}
		device := "/dev/" + filepath.Base(filepath.Dir(path))
		fd, err := unix.Open(device, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil
		}
		_ = Await("the host", func() bool {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, err := unix.Poll(state, 0)
			return err == nil && state[0].Revents == unix.POLLOUT
		})
		return os.NewFile(uintptr(fd), device)
	}
	return nil
}

// Await polls for something that the kernel is setting up.
func Await(what string, ready func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !ready(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s did not appear", what)
		}
	}
	return nil
}

// serialPort lets the port stand where yamux wants a network connection.
type serialPort struct{ *os.File }

func (p serialPort) LocalAddr() net.Addr  { return &net.UnixAddr{Name: p.Name(), Net: "virtio"} }
func (p serialPort) RemoteAddr() net.Addr { return p.LocalAddr() }

// Filesystem is one that the kernel makes up.
type Filesystem struct {
	Kind, Target string
	Flags        uintptr
	Options      string
}

// Mount makes the targets that are missing.
func Mount(filesystems ...Filesystem) error {
	for _, f := range filesystems {
		if err := os.MkdirAll(f.Target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(f.Kind, f.Target, f.Kind, f.Flags, f.Options); err != nil {
			return fmt.Errorf("mount %s: %w", f.Target, err)
		}
	}
	return nil
}
