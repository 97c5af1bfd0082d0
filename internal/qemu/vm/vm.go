// Package vm runs one QEMU microVM inside a bubblewrap jail.
package vm

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
)

const emulator = "qemu-system-x86_64"

// The descriptors that the jail inherits, in the order of exec.Cmd.ExtraFiles.
const (
	linkFD = 3 + iota
	consoleFD
	migrationFD
	initramfsFD
)

// Mode says how a machine starts.
type Mode int

// The modes.
const (
	Plain    Mode = iota
	Savable       // it boots, and VM.Save works
	Restored      // it waits for a saved machine on VM.Migration
)

// Config is a machine's hardware and software.
type Config struct {
	Kernel  string
	Modules []string // in load order
	Init    string   // the static guest binary
	Base    string   // the template's disk, which stays read-only
	Disk    string
	CPUs    int // under KVM; an emulated machine has one
	Memory  int64
	KVM     bool
	Mode    Mode
	// Console gets the guest's console and QEMU's own messages.
	Console io.Writer
	// Held stays open for as long as QEMU lives.
	Held *os.File
}

// VM is a running QEMU.
type VM struct {
	// Link is the host's end of the virtio-serial port.
	Link net.Conn
	// Migration serves the machine's Mode.
	Migration *net.UnixConn
	kill      context.CancelFunc
	done      chan struct{}
}

// Start starts QEMU, which dies with this process at the latest.
func Start(ctx context.Context, config Config) (_ *VM, err error) {
	var ours [3]*net.UnixConn
	inherited := make([]*os.File, len(ours)+1)
	for i := range ours {
		if ours[i], inherited[i], err = socketPair(); err != nil {
			return nil, err
		}
		defer func() {
			if _ = inherited[i].Close(); err != nil {
				_ = ours[i].Close()
			}
		}()
	}
	if config.Mode != Restored {
		initramfs, err := buildInitramfs(config.Init, config.Modules)
		if err != nil {
			return nil, err
		}
		defer initramfs.Close()
		inherited[initramfsFD-linkFD] = initramfs
	}
	ctx, kill := context.WithCancel(ctx)
	cmd, err := jailed(ctx, config.mounts(), emulator, config.arguments()...)
	if err == nil {
		cmd.ExtraFiles = slices.Concat(inherited, []*os.File{config.Held})
		cmd.Stdout, cmd.Stderr = inherited[consoleFD-linkFD], inherited[consoleFD-linkFD]
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	console := ours[consoleFD-linkFD]
	machine := &VM{Link: ours[0], Migration: ours[migrationFD-linkFD], kill: kill, done: make(chan struct{})}
	go func() {
		defer close(machine.done)
		defer console.Close()
		// The console ends when the last process in the jail has.
		_, _ = io.Copy(config.Console, console)
		_ = cmd.Wait()
	}()
	return machine, nil
}

// Done is closed once QEMU has ended.
func (v *VM) Done() <-chan struct{} { return v.done }

// Kill ends QEMU at once, and waits for it.
func (v *VM) Kill() {
	v.kill()
	<-v.done
	_, _ = v.Link.Close(), v.Migration.Close()
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "host end"), os.NewFile(uintptr(fds[1]), "QEMU's end")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

func (c Config) mounts() []string {
	mounts := []string{
		"--ro-bind", c.Kernel, jailedKernel,
		"--ro-bind", c.Base, jailedBase,
		"--bind", c.Disk, jailedDisk,
	}
	if c.Mode != Restored {
		mounts = append(mounts, "--ro-bind-data", strconv.Itoa(initramfsFD), jailedInitramfs)
	}
	if c.KVM {
		mounts = append(mounts, "--dev-bind", "/dev/kvm", "/dev/kvm")
	}
	return mounts
}
