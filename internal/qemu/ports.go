package qemu

import (
	"context"
	"fmt"
	"net"
	"slices"

	"agentbox/internal/driver"
)

// Ports implements driver.Ports.
func (d Driver) Ports(_ context.Context, name string) ([]driver.Port, error) {
	record, err := d.folder(name).Read()
	return record.Ports, err
}

// Publish implements driver.Ports.
func (d Driver) Publish(ctx context.Context, name string, port driver.Port) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", fmt.Sprintf("127.0.0.1:%d", port.Host))
	if err != nil {
		return fmt.Errorf("the host's port %d cannot be taken: %w", port.Host, err)
	}
	if err := listener.Close(); err != nil {
		return err
	}
	return d.changePorts(ctx, name, func(ports []driver.Port) []driver.Port {
		return append(slices.DeleteFunc(ports, func(p driver.Port) bool { return p.Host == port.Host }), port)
	})
}

// Unpublish implements driver.Ports.
func (d Driver) Unpublish(ctx context.Context, name string, port driver.Port) error {
	return d.changePorts(ctx, name, func(ports []driver.Port) []driver.Port {
		return slices.DeleteFunc(ports, func(p driver.Port) bool { return p == port })
	})
}

func (d Driver) changePorts(ctx context.Context, name string, change func([]driver.Port) []driver.Port) error {
	record, err := d.folder(name).Read()
	if err != nil {
		return err
	}
	record.Ports = change(record.Ports)
	if err := d.folder(name).Write(record); err != nil {
		return err
	}
	return d.client(name).Publish(ctx)
}
