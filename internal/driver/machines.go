package driver

import (
	"context"
	"errors"
	"os"

	"agentbox/allowlist"
)

// Machines is the life of a sandbox's VM. The caller holds the sandbox's lock
// around every method that changes one.
type Machines interface {
	// Create leaves a running machine that holds a clone at Spec.Project.
	// After any failure but ErrExists the caller runs Remove.
	Create(ctx context.Context, spec Spec) (Machine, error)
	// Start returns once the guest takes commands. It is safe to repeat.
	Start(ctx context.Context, name string) (Machine, error)
	// Stop keeps the disk. It is safe to repeat, and works on a hung guest.
	Stop(ctx context.Context, name string) error
	// Remove stops the machine and deletes it. It is safe to repeat.
	Remove(ctx context.Context, name string) error
	// Relocate points the machine at a host repository that has moved.
	Relocate(ctx context.Context, name, project string) error
	// Inspect answers promptly. A machine that does not exist is Absent, not an error.
	Inspect(ctx context.Context, name string) (Machine, error)
	// List returns every machine of the backend, by name.
	List(ctx context.Context) ([]Machine, error)
}

// ErrExists is matched when Create meets a machine that Inspect did not show.
// That machine is not the caller's to remove.
var ErrExists = errors.New("a sandbox of that name exists")

// AskingRemover is a backend that has a confirmation of its own.
type AskingRemover interface {
	// RemoveAsking is Remove, but asks at the terminal. A No is an error.
	RemoveAsking(ctx context.Context, name string, terminal *os.File) error
}

// Vetter is a backend whose machines other tools make too.
type Vetter interface {
	// Vet refuses a machine that is unfit to adopt, and leaves it as it was found.
	Vet(ctx context.Context, machine Machine) error
}

// Spec describes a machine to create.
type Spec struct {
	Name     string
	Project  string // the host repository; the clone gets the same path
	Branch   string // checked out in the clone
	Template Template
	Allow    []allowlist.Rule
	CPUs     int
	Memory   int64 // bytes
	Disk     int64 // bytes
	// Booted, unless it is nil, is called by a backend whose guest takes commands
	// before it has the clone. Such a guest has agentbox's program already, and its
	// clone will have the right remote. Booted must not wait.
	Booted func()
}

// State is what a machine is doing.
type State string

// The states of a machine.
const (
	Absent       State = "absent"
	Stopped      State = "stopped"
	Starting     State = "starting"
	Running      State = "running"
	Unresponsive State = "unresponsive"
)

// Machine is a sandbox's VM as its backend sees it.
type Machine struct {
	Name  string
	State State
	// Project is the host folder that it was made for, and Workspace its clone.
	// They and TemplateDigest are empty if the backend cannot tell.
	Project, Workspace, TemplateDigest string
	// Emulated says that it runs without hardware virtualisation.
	Emulated bool
	// KVMFailure says why it is emulated on a host that seemed to have KVM.
	KVMFailure string
	// Warning says what does not work although the machine runs.
	Warning string
}
