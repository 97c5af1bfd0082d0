package supervisor

import (
	"context"
	"time"

	"agentbox/gitlayout"
	"agentbox/internal/egress"
	"agentbox/internal/gateway"
	"agentbox/internal/link"
	"agentbox/internal/qemu/folder"
)

// gitServers is how many Git processes a guest may keep busy on the host.
const gitServers = 4

// services is all that a guest can ask of the host.
type services struct {
	folder  folder.Folder
	proxy   *egress.Proxy
	gateway *gateway.Gateway
}

func (s services) serve(ctx context.Context, session *link.Session) {
	// The session's own limit stops counting a stream that the guest has reset,
	// though its handler may still be at work.
	handlers := make(chan struct{}, link.MaxGuestStreams)
	gitSlots := make(chan struct{}, gitServers)
	for {
		handlers <- struct{}{}
		conn, err := session.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { <-handlers }()
			defer conn.Close()
			s.handle(ctx, conn, gitSlots)
		}()
	}
}

func (s services) handle(ctx context.Context, conn *link.Conn, gitSlots chan struct{}) {
	_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	request, err := link.Receive[link.Request](conn, link.MaxMessage)
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	switch request.Kind {
	case link.Proxy:
		s.proxy.ServeConn(ctx, conn)
	case link.Gateway:
		s.gateway.ServeConn(ctx, conn)
	case link.HostPort:
		s.proxy.ServeHostPort(ctx, conn, request.Port)
	case link.Git:
		gitSlots <- struct{}{}
		defer func() { <-gitSlots }()
		// The record is read anew because the project may have moved.
		if record, err := s.folder.Read(); err == nil && record.Project != "" {
			_ = gitlayout.ServeReadOnly(ctx, record.Project, conn) // the guest is told
		}
	}
}
