// Package vm runs one QEMU microVM inside a bubblewrap jail.
package vm

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"agentbox/internal/link"
)

const emulator = "qemu-system-x86_64"

// The descriptors that the jail inherits, in the order of exec.Cmd.ExtraFiles.
const (
	linkFD = 3 + iota
	consoleFD
	initramfsFD
)

// Config is a machine's hardware and software.
type Config struct {
	Kernel  string
	Modules []string // in load order
	Init    string   // the static guest binary
	Base    string   // the template's disk, which stays read-only
	Disk    string
	CPUs    int
	Memory  int64
	KVM     bool
	// Console gets the guest's console and QEMU's own messages.
	Console io.Writer
	// Held stays open for as long as QEMU lives.
	Held *os.File
}

// VM is a running QEMU.
type VM struct {
	// Link is the host's end of the virtio-serial port.
	Link net.Conn
	kill context.CancelFunc
	done chan struct{}
}

// Start starts QEMU, which dies with this process at the latest.
func Start(ctx context.Context, config Config) (*VM, error) {
	initramfs, err := buildInitramfs(config.Init, config.Modules)
	if err != nil {
		return nil, err
	}
	defer initramfs.Close()
	port, guestPort, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer guestPort.Close()
	console, guestConsole, err := socketPair()
	if err != nil {
		_ = port.Close()
		return nil, err
	}
	defer guestConsole.Close()

	ctx, kill := context.WithCancel(ctx)
	cmd, err := jailed(ctx, config.mounts(), emulator, config.arguments()...)
	if err == nil {
		cmd.ExtraFiles = []*os.File{guestPort, guestConsole, initramfs, config.Held}
		cmd.Stdout, cmd.Stderr = guestConsole, guestConsole
		err = cmd.Start()
	}
	if err != nil {
		kill()
		_ = port.Close()
		_ = console.Close()
		return nil, err
	}
	machine := &VM{Link: port, kill: kill, done: make(chan struct{})}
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
	_ = v.Link.Close()
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket pair: %w", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "host end"), os.NewFile(uintptr(fds[1]), "QEMU's end")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

func (c Config) mounts() []string {
	mounts := []string{
		"--ro-bind", c.Kernel, jailedKernel,
		"--ro-bind-data", strconv.Itoa(initramfsFD), jailedInitramfs,
		"--ro-bind", c.Base, jailedBase,
		"--bind", c.Disk, jailedDisk,
	}
	if c.KVM {
		mounts = append(mounts, "--dev-bind", "/dev/kvm", "/dev/kvm")
	}
	return mounts
}

func (c Config) arguments() []string {
	kernel := []string{"console=ttyS0", "loglevel=4", "reboot=t", "panic=-1", "cryptomgr.notests"}
	accelerator, cpu := "kvm", "host"
	if !c.KVM {
		accelerator, cpu = "tcg", "max"
		// Left to calibrate its clock under emulation, the kernel hangs at random.
		kernel = append(kernel, fmt.Sprintf("tsc_early_khz=%d", hostTSCKilohertz()), "tsc=reliable")
	}
	return []string{
		"-M", "microvm,rtc=on", "-accel", accelerator, "-cpu", cpu,
		"-smp", strconv.Itoa(c.CPUs), "-m", fmt.Sprintf("%dM", c.Memory>>20),
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-kernel", jailedKernel, "-initrd", jailedInitramfs, "-append", strings.Join(kernel, " "),
		"-drive", "id=disk,if=none,format=qcow2,discard=unmap,file=" + jailedDisk,
		"-device", "virtio-blk-device,drive=disk",
		"-chardev", fmt.Sprintf("socket,id=console,fd=%d", consoleFD), "-serial", "chardev:console",
		"-chardev", fmt.Sprintf("socket,id=link,fd=%d", linkFD),
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=link,name=" + link.PortName,
	}
}
