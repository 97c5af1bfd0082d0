// Package guestinit is process 1 of a built-in sandbox. It answers the host
// before it has a name or a disk, and takes both from the host's first message.
package guestinit

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"agentbox/internal/guestinit/early"
	"agentbox/internal/link"
	"agentbox/internal/remoteexec"
	"agentbox/internal/version"
)

// Main serves the host until the link ends, then turns the machine off.
func Main() {
	log.SetFlags(0)
	log.SetPrefix("init: ")
	// Go's default for most signals is to exit, which would panic the kernel.
	signal.Notify(make(chan os.Signal, 1), ignoredSignals()...)
	log.Print(run(context.Background()))
	powerOff()
}

type machine struct {
	session   *link.Session
	programs  remoteexec.Server
	forwarder *forwarder
}

func run(ctx context.Context) error {
	port, err := early.Boot()
	if err != nil {
		return err
	}
	if err := link.Announce(port, version.Protocol); err != nil {
		return err
	}
	session, err := link.Guest(port)
	if err != nil {
		return err
	}
	m := &machine{
		session:   session,
		programs:  remoteexec.Server{Reaper: remoteexec.NewReaper(ctx), Account: account, Shortcut: enterDirectly},
		forwarder: newForwarder(session),
	}
	for {
		conn, err := session.Accept()
		if err != nil {
			return err
		}
		go m.serve(ctx, conn)
	}
}

func (m *machine) serve(ctx context.Context, conn *link.Conn) {
	defer conn.Close()
	request, err := link.Receive[link.Request](conn, link.MaxMessage)
	if err != nil {
		return
	}
	followClock(request.Time)
	switch request.Kind {
	case link.Exec:
		_ = m.programs.Serve(conn)
	case link.GuestPort:
		connectToPort(ctx, conn, request.Port)
	default:
		reply := link.Reply{Protocol: version.Protocol}
		if err := m.answer(ctx, request); err != nil {
			reply.Error = err.Error()
		}
		_ = link.Send(conn, reply)
	}
}

func (m *machine) answer(ctx context.Context, request link.Request) error {
	switch request.Kind {
	case link.Hello:
		return nil
	case link.Configure:
		return m.configure(ctx, request.Identity)
	case link.Settle:
		return settleClone(request.Identity.Workspace)
	case link.HostPorts:
		return m.forwarder.setHostPorts(ctx, request.Ports)
	case link.Shutdown:
		powerOff()
		return errors.New("the machine did not turn off")
	}
	return fmt.Errorf("unknown request %q", request.Kind)
}

func (m *machine) configure(ctx context.Context, identity link.Identity) error {
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"seed the random generator", func() error { return reseed(identity.Entropy) }},
		{"mount the disk", func() error { return switchToDisk(identity.Workspace) }},
		{"set up the system", func() error { return setUpSystem(identity.Hostname) }},
		{"prepare the workspace", func() error { return prepareWorkspace(identity.Workspace) }},
		{"listen for the host's services", func() error { return m.forwarder.start(ctx) }},
		{"offer Docker", func() error { return m.offerDocker(ctx) }},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}
