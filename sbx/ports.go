package sbx

import (
	"context"
	"fmt"
	"slices"
)

// Port leads from 127.0.0.1:Host to a port of the guest.
type Port struct {
	Host  uint16 `json:"host_port"`
	Guest uint16 `json:"sandbox_port"`
}

// Publish needs a running sandbox. The port comes back after a restart.
func (s Sandbox) Publish(ctx context.Context, port Port) error {
	return s.changePort(ctx, "--publish", port, true)
}

// Unpublish needs a running sandbox. It succeeds if the port is not published.
func (s Sandbox) Unpublish(ctx context.Context, port Port) error {
	return s.changePort(ctx, "--unpublish", port, false)
}

func (s Sandbox) changePort(ctx context.Context, flag string, port Port, wanted bool) error {
	if err := s.check(); err != nil {
		return err
	}
	// 0.54 calls `ports` deprecated, but it is the one spelling that every version has.
	failure := s.do(ctx, "ports", s.name, flag, fmt.Sprintf("127.0.0.1:%d:%d", port.Host, port.Guest))
	published, err := queryList[Port](ctx, s.client, "ports", "ports", s.name)
	switch {
	case err != nil || slices.Contains(published, port) == wanted:
		return err
	case failure != nil:
		return failure
	}
	return fmt.Errorf("sbx ports %s reported success, but changed nothing", flag)
}
