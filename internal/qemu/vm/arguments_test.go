package vm

import (
	"slices"
	"testing"
)

func option(c Config, name string) string {
	arguments := c.hardware()
	return arguments[slices.Index(arguments, name)+1]
}

func TestOnlyKVMGetsSeveralCPUs(t *testing.T) {
	for kvm, want := range map[bool]string{true: "8", false: "1"} {
		if got := option(Config{CPUs: 8, KVM: kvm}, "-smp"); got != want {
			t.Errorf("with KVM %t: got %s CPUs, want %s", kvm, got, want)
		}
	}
}

func TestMemoryNeverEndsAtTwoGiB(t *testing.T) {
	for mebibytes, want := range map[int64]string{512: "512M", 2048: "2047M", 2049: "2049M", 4096: "4096M"} {
		for _, kvm := range []bool{true, false} {
			if got := option(Config{Memory: mebibytes << 20, KVM: kvm}, "-m"); got != want {
				t.Errorf("%d MiB with KVM %t: got %s, want %s", mebibytes, kvm, got, want)
			}
		}
	}
}
