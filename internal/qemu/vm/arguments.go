package vm

import (
	"fmt"
	"strconv"
	"strings"

	"agentbox/internal/link"
)

func (c Config) arguments() []string {
	if c.Mode == Restored {
		return append(c.hardware(), "-incoming", fmt.Sprintf("fd:%d", migrationFD))
	}
	kernel := []string{"console=ttyS0", "loglevel=4", "reboot=t", "panic=-1", "cryptomgr.notests"}
	if !c.KVM {
		// Left to calibrate its clock under emulation, the kernel hangs at random.
		kernel = append(kernel, fmt.Sprintf("tsc_early_khz=%d", hostTSCKilohertz()), "tsc=reliable")
	}
	arguments := append(c.hardware(), "-initrd", jailedInitramfs, "-append", strings.Join(kernel, " "))
	if c.Mode == Savable {
		return append(arguments, "-chardev", fmt.Sprintf("socket,id=monitor,fd=%d", migrationFD), "-mon", "chardev=monitor,mode=control")
	}
	return arguments
}

// hardware is the part of QEMU's arguments that a saved machine and a restored one must share.
func (c Config) hardware() []string {
	accelerator, cpu, cpus := "kvm", "host", c.CPUs
	if !c.KVM {
		// Emulated, a string move goes byte by byte, and a fifth level lengthens every page walk.
		accelerator, cpu = "tcg", "max,erms=off,fsrm=off,la57=off"
		// The kernel patches its own code all its life, and a second emulated CPU may run a stale copy and panic.
		cpus = 1
	}
	mebibytes := c.Memory >> 20
	if mebibytes == 2048 {
		// At this size alone, the boot ROM leaves the initramfs on top of the
		// tables that SeaBIOS 1.16.3 keeps at the end of memory, and the kernel hangs.
		mebibytes--
	}
	return []string{
		"-M", "microvm,rtc=on", "-accel", accelerator, "-cpu", cpu,
		"-smp", strconv.Itoa(cpus), "-m", fmt.Sprintf("%dM", mebibytes),
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-kernel", jailedKernel,
		"-drive", "id=disk,if=none,format=qcow2,discard=unmap,file=" + jailedDisk,
		"-device", "virtio-blk-device,drive=disk",
		"-chardev", fmt.Sprintf("socket,id=console,fd=%d", consoleFD), "-serial", "chardev:console",
		"-chardev", fmt.Sprintf("socket,id=link,fd=%d", linkFD),
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=link,name=" + link.PortName,
	}
}
