package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"agentbox/internal/driver"
)

// Ports lists the published ports, by the host's.
func (s Sandbox) Ports(ctx context.Context) ([]driver.Port, error) {
	ports, err := s.Driver.Ports(ctx, s.Name)
	slices.SortFunc(ports, func(a, b driver.Port) int { return cmp.Compare(a.Host, b.Host) })
	return ports, err
}

// Publish is safe to repeat.
func (s Sandbox) Publish(ctx context.Context, port driver.Port) error {
	return s.changePort(ctx, port.Host, func(current driver.Port, published bool) error {
		switch {
		case !published:
			return s.Driver.Publish(ctx, s.Name, port)
		case current != port:
			return fmt.Errorf("port %d already leads to the guest's port %d\nFree it with: agentbox port rm %[1]d", port.Host, current.Guest)
		}
		return nil
	})
}

// Unpublish frees a port of the host.
func (s Sandbox) Unpublish(ctx context.Context, hostPort uint16) error {
	return s.changePort(ctx, hostPort, func(current driver.Port, published bool) error {
		if !published {
			return fmt.Errorf("%s does not publish the host's port %d\nList its ports with: agentbox port ls", s.Name, hostPort)
		}
		return s.Driver.Unpublish(ctx, s.Name, current)
	})
}

func (s Sandbox) changePort(ctx context.Context, hostPort uint16, change func(current driver.Port, published bool) error) error {
	return s.awake(ctx, func(s Sandbox) error {
		ports, err := s.Driver.Ports(ctx, s.Name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(ports, func(p driver.Port) bool { return p.Host == hostPort }); i >= 0 {
			return change(ports[i], true)
		}
		return change(driver.Port{}, false)
	})
}
