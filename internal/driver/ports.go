package driver

import "context"

// Ports publishes a guest's TCP ports on the host's loopback. Changes last
// across restarts. The caller holds the sandbox's lock, and the machine runs.
type Ports interface {
	// Ports also works on a stopped machine.
	Ports(ctx context.Context, name string) ([]Port, error)
	// Publish fails if the host's port is taken.
	Publish(ctx context.Context, name string, port Port) error
	Unpublish(ctx context.Context, name string, port Port) error
}

// Port leads from 127.0.0.1:Host to a port of the guest. Neither is zero.
type Port struct {
	Host  uint16 `json:"host_port"`
	Guest uint16 `json:"guest_port"`
}
