// Package folder names the files of one built-in machine, and tells whether it runs.
package folder

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"agentbox/internal/driver"
	"agentbox/internal/statefile"
)

const recordVersion = 1

// Folder is the private folder of one machine. QEMU sees only Disk.
type Folder string

// Record is what a machine was made with.
type Record struct {
	Version   int           `json:"version"`
	Project   string        `json:"project"`   // the host repository that the guest may read; a builder has none
	Workspace string        `json:"workspace"` // the clone, in the guest
	Template  string        `json:"template"`  // a digest
	CPUs      int           `json:"cpus"`
	Memory    int64         `json:"memory"`
	Disk      int64         `json:"disk"`
	Ports     []driver.Port `json:"ports"`
}

// Name is the machine's name.
func (f Folder) Name() string { return filepath.Base(string(f)) }

// Disk holds what the guest has changed of its template.
func (f Folder) Disk() string { return f.path("disk.qcow2") }

// Network holds the rules and the connection log.
func (f Folder) Network() string { return f.path("network") }

// ConsoleLog holds the end of the guest's console.
func (f Folder) ConsoleLog() string { return f.path("console.log") }

// SupervisorLog says why the last supervisor ended.
func (f Folder) SupervisorLog() string { return f.path("supervisor.log") }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Read returns the machine's record.
func (f Folder) Read() (Record, error) {
	return statefile.Read[Record](f.path("machine.json"), recordVersion)
}

// Write stores the machine's record.
func (f Folder) Write(record Record) error {
	record.Version = recordVersion
	return statefile.Write(f.path("machine.json"), record)
}

const socketName = "control.sock"

// Listen opens the supervisor's socket, in place of a dead one's.
func (f Folder) Listen() (listener *net.UnixListener, err error) {
	_ = os.Remove(f.path(socketName))
	err = f.withSocketPath(func(path string) error {
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err == nil {
			listener.SetUnlinkOnClose(false) // the short path is gone by then
		}
		return err
	})
	return listener, err
}

// Dial connects to the supervisor.
func (f Folder) Dial(ctx context.Context) (conn *net.UnixConn, err error) {
	err = f.withSocketPath(func(path string) error {
		conn, err = new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: path})
		return err
	})
	return conn, err
}

// withSocketPath reaches the socket through the folder's descriptor, as a
// socket's own path may be at most 107 bytes long.
func (f Folder) withSocketPath(use func(path string) error) error {
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}
