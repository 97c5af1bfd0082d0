// Package driver is the contract between the sandbox lifecycle and a backend.
package driver

import "context"

// Driver is a backend. Callers read its capabilities, never its name.
type Driver interface {
	// Name is the backend as records and messages spell it.
	Name() string
	Capabilities() Capabilities
	// Checks reports every prerequisite of the backend.
	Checks(ctx context.Context) []Check
	// Admit refuses a session in a running machine whose boundary is open.
	Admit(ctx context.Context, name string) error
	// ApplyLogins brings a machine in line with the logins stored for its project.
	ApplyLogins(ctx context.Context, name string) error
	Machines
	Executor
	Network
	Ports
	Templates
}

// Capabilities are the differences between backends that callers may act on.
type Capabilities struct {
	// LiveMount says that the guest can read the project's folder on the host,
	// ignored files included.
	LiveMount bool
	// OwnsHostRemote says that the backend itself keeps the remote
	// sandbox-<name> in the host repository.
	OwnsHostRemote bool
	// HostURL is where the guest fetches the host repository from.
	HostURL string
	// HostAlias is the name by which the guest reaches an allowed localhost port.
	HostAlias string
	// Gateway is where the guest finds the host's model gateway, if there is one.
	Gateway string
}
