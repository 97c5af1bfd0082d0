// Package testport gives a test a port for another program to listen on.
package testport

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Reserve returns a port of the loopback that refuses connections, and that only
// a listener which names it and sets SO_REUSEADDR can take. It hands cleanup the
// function that ends the reservation.
//
// Closing a listener does not give such a port: a child that a parallel test is
// starting keeps it open until exec, and then the kernel may hand it to anyone.
func Reserve(cleanup func(func())) (uint16, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("reserve a port: %w", err)
	}
	cleanup(func() { _ = unix.Close(socket) })
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return 0, fmt.Errorf("share a reserved port: %w", err)
	}
	if err := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, fmt.Errorf("bind a reserved port: %w", err)
	}
	address, err := unix.Getsockname(socket)
	if err != nil {
		return 0, fmt.Errorf("read a reserved port: %w", err)
	}
	return uint16(address.(*unix.SockaddrInet4).Port), nil
}
