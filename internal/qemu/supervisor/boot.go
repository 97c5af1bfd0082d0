package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"agentbox/internal/config"
	"agentbox/internal/driver"
	"agentbox/internal/link"
	"agentbox/internal/prereq"
	"agentbox/internal/qemu/folder"
	"agentbox/internal/qemu/vm"
	"agentbox/internal/template"
	"agentbox/internal/version"
)

// How long each step of a boot may take.
const (
	kvmLimit      = 15 * time.Second
	emulatedLimit = 60 * time.Second
	diskLimit     = 60 * time.Second
)

// guest is a VM whose init answers.
type guest struct {
	vm       *vm.VM
	session  *link.Session
	emulated bool
	// kvmFailure says why a host that seemed to have KVM is emulating.
	kvmFailure string
}

func (s *supervisor) boot(ctx context.Context, console *console) (*guest, error) {
	record, err := s.Folder.Read()
	if err != nil {
		return nil, err
	}
	base, err := template.Store{Dir: s.Templates}.ByDigest(record.Template)
	if err != nil {
		return nil, fmt.Errorf("find the template that the sandbox's disk stands on: %w", err)
	}
	held, err := holdDisk(ctx, s.Folder)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	hardware := vm.Config{
		Kernel: base.Kernel(), Modules: base.ModulePaths(), Base: base.Disk(), Init: s.GuestBinary,
		Disk: s.Folder.Disk(), CPUs: record.CPUs, Memory: record.Memory, Console: console, Held: held,
	}
	g, err := accelerate(s.Accel, prereq.KVM(), func(kvm bool) (*guest, error) {
		hardware.KVM = kvm
		return s.restoreOrBoot(ctx, hardware, record.Disk)
	})
	if err != nil {
		return nil, console.explain(err)
	}
	identity := link.Identity{Hostname: s.Folder.Name(), Workspace: record.Workspace, Entropy: make([]byte, 64)}
	_, _ = rand.Read(identity.Entropy)
	if err := g.call(ctx, diskLimit, link.Request{Kind: link.Configure, Identity: identity}); err != nil {
		g.kill()
		return nil, console.explain(stepFailed("set up the guest on its disk", err))
	}
	return g, nil
}

func holdDisk(ctx context.Context, machine folder.Folder) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return machine.HoldDisk(ctx)
}

// WouldEmulate reports whether the next boot will not even try KVM.
func WouldEmulate(accel config.Accel) bool {
	return accel == config.AccelTCG || accel == config.AccelAuto && prereq.KVM().Status != driver.Pass
}

// accelerate boots as AGENTBOX_ACCEL says. Only the first phase decides, so
// nothing on a guest's disk can talk the host out of KVM.
func accelerate(accel config.Accel, kvm driver.Check, boot func(kvm bool) (*guest, error)) (*guest, error) {
	usable := kvm.Status == driver.Pass
	switch {
	case accel == config.AccelKVM && !usable:
		return nil, fmt.Errorf("AGENTBOX_ACCEL is kvm, but KVM cannot be used: %s\n%s", kvm.Detail, kvm.Fix)
	case accel == config.AccelKVM:
		return boot(true)
	case accel == config.AccelTCG || !usable:
		return boot(false)
	}
	g, kvmErr := boot(true)
	if kvmErr == nil {
		return g, nil
	}
	g, err := boot(false)
	if err == nil {
		g.kvmFailure = kvmErr.Error()
	}
	return g, err
}

func coldBoot(ctx context.Context, hardware vm.Config) (*guest, error) {
	machine, err := bootToInit(ctx, hardware)
	if err != nil {
		return nil, err
	}
	g, err := greet(ctx, machine, hardware)
	if err != nil {
		machine.Kill()
	}
	return g, err
}

// bootToInit is the first phase: the guest has no name, key or mounted disk yet.
func bootToInit(ctx context.Context, hardware vm.Config) (*vm.VM, error) {
	machine, err := vm.Start(context.WithoutCancel(ctx), hardware)
	if err != nil {
		return nil, stepFailed("start QEMU", err)
	}
	limit := emulatedLimit
	if hardware.KVM {
		limit = kvmLimit
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from the guest in %s", limit))
	defer cancel()
	spare := context.AfterFunc(ctx, machine.Kill)
	protocol, err := link.AwaitAnnouncement(machine.Link)
	switch {
	case !spare():
		err = context.Cause(ctx)
	case err != nil:
		err = errors.New("the VM ended")
	case protocol != version.Protocol:
		err = fmt.Errorf("%s speaks protocol %d, and agentbox %d; install both again with install.sh", hardware.Init, protocol, version.Protocol)
	default:
		return machine, nil
	}
	machine.Kill()
	return nil, stepFailed("wait for the guest's init", err)
}

// greet begins the session with a guest that has announced itself. After a failure the caller kills the machine.
func greet(ctx context.Context, machine *vm.VM, hardware vm.Config) (*guest, error) {
	if err := link.Release(machine.Link); err != nil {
		return nil, err
	}
	session, err := link.Host(&meteredLink{Conn: machine.Link, limit: heapLimit}, link.MaxGuestStreams)
	if err != nil {
		return nil, err
	}
	g := &guest{vm: machine, session: session, emulated: !hardware.KVM}
	if err := g.call(ctx, answerLimit, link.Request{Kind: link.Hello}); err != nil {
		return nil, stepFailed("greet the guest's init", err)
	}
	return g, nil
}

func stepFailed(step string, err error) error {
	return fmt.Errorf("the boot failed at the step %q: %w", step, err)
}

func (g *guest) call(ctx context.Context, limit time.Duration, request link.Request) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer from the guest in %s", limit))
	defer cancel()
	request.Time = time.Now()
	_, err := g.session.Call(ctx, request)
	select {
	case <-g.session.Done():
		return errors.New("the VM ended")
	default:
		return err
	}
}

func (g *guest) shutDown(ctx context.Context) error {
	go func() { _ = g.call(ctx, shutdownLimit, link.Request{Kind: link.Shutdown}) }()
	select {
	case <-g.vm.Done():
		return nil
	case <-time.After(shutdownLimit):
		return fmt.Errorf("the guest did not shut down in %s, so QEMU was killed", shutdownLimit)
	}
}

func (g *guest) kill() {
	g.vm.Kill()
	_ = g.session.Close()
}
