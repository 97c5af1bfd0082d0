package prereq

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"agentbox/internal/driver"
)

// KVM says whether hardware virtualisation is worth trying. It boots nothing.
func KVM() driver.Check {
	return thisHost().kvm(func() error {
		device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return device.Close()
	})
}

func (h host) kvm(open func() error) driver.Check {
	warn := func(cause, fix string) driver.Check {
		return driver.Check{Name: "KVM", Status: driver.Warn, Fix: fix,
			Detail: cause + ", so sandboxes are emulated: slower, on one CPU, and a weaker boundary"}
	}
	// Some virtual machines offer a /dev/kvm that opens but cannot run a guest.
	if cpu := strings.Fields(h.read("proc/cpuinfo")); !slices.Contains(cpu, "vmx") && !slices.Contains(cpu, "svm") {
		return warn("the CPU offers neither vmx nor svm", "switch on virtualisation in the firmware, or nested virtualisation if this is a VM")
	}
	switch err := open(); {
	case err == nil:
		return driver.Check{Name: "KVM", Status: driver.Pass, Detail: "/dev/kvm"}
	case errors.Is(err, fs.ErrPermission):
		return warn("you may not open /dev/kvm", `sudo usermod -aG kvm "$USER", then log in again`)
	default:
		return warn(err.Error(), h.asRoot("modprobe kvm_intel")+" (kvm_amd on an AMD CPU)")
	}
}
