package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"agentbox/internal/qemu/snapshot"
	"agentbox/internal/qemu/vm"
)

const (
	saveLimit    = 30 * time.Second
	restoreLimit = 20 * time.Second
)

// noBoot is the failure of a kernel to boot, which a second try would only repeat.
type noBoot struct{ error }

// restoreOrBoot is the first phase, by way of a snapshot if there can be one.
func (s *supervisor) restoreOrBoot(ctx context.Context, hardware vm.Config, diskSize int64) (*guest, error) {
	g, err := restore(ctx, s.Snapshots, hardware, diskSize)
	if failure, hopeless := errors.AsType[noBoot](err); hopeless {
		return nil, failure.error
	}
	if err == nil || ctx.Err() != nil {
		return g, err
	}
	log.Printf("booting without a snapshot: %v", err)
	return coldBoot(ctx, hardware)
}

func restore(ctx context.Context, dir string, hardware vm.Config, diskSize int64) (*guest, error) {
	fingerprint, err := hardware.Fingerprint()
	if err != nil {
		return nil, err
	}
	file := snapshot.In(dir, fmt.Sprintf("%s-%d", fingerprint, diskSize>>20))
	err = file.Ensure(ctx, func(to io.Writer) error {
		return saveBlankGuest(ctx, hardware, filepath.Join(dir, "blank.qcow2"), diskSize, to)
	})
	if err != nil {
		return nil, err
	}
	hardware.Mode = vm.Restored
	machine, err := vm.Start(context.WithoutCancel(ctx), hardware)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, restoreLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = machine.Migration.Close() })()
	var g *guest
	if err = file.Send(machine.Migration); err == nil {
		g, err = greet(ctx, machine, hardware)
	}
	if err != nil {
		machine.Kill()
		if !errors.Is(ctx.Err(), context.Canceled) {
			file.Discard()
		}
	}
	return g, err
}

// saveBlankGuest boots on a disk of its own, so that nothing of any sandbox is in the snapshot.
func saveBlankGuest(ctx context.Context, hardware vm.Config, disk string, diskSize int64, to io.Writer) error {
	defer os.Remove(disk)
	if err := vm.CreateDisk(ctx, disk, diskSize, false); err != nil {
		return err
	}
	hardware.Disk, hardware.Mode = disk, vm.Savable
	machine, err := bootToInit(ctx, hardware)
	if err != nil {
		return noBoot{err}
	}
	defer machine.Kill()
	ctx, cancel := context.WithTimeout(ctx, saveLimit)
	defer cancel()
	return machine.Save(ctx, to)
}
