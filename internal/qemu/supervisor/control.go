package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"agentbox/internal/link"
	"agentbox/internal/version"
)

// answerLimit is how long a busy guest may take to answer a command.
const answerLimit = 30 * time.Second

type operation string

// Status and exec keep their form in every protocol, so that any release can
// fetch from a running sandbox. Stopping is a signal for the same reason.
const (
	opStatus  operation = "status"
	opExec    operation = "exec"
	opSettle  operation = "settle"
	opReload  operation = "reload"
	opPublish operation = "publish"
)

type command struct {
	Operation operation `json:"operation"`
}

// Status is a supervisor's answer to any command.
type Status struct {
	Protocol int  `json:"protocol"`
	Booting  bool `json:"booting,omitempty"`
	Emulated bool `json:"emulated,omitempty"`
	// KVMFailure says why a host that seemed to have KVM is emulating.
	KVMFailure string `json:"kvm_failure,omitempty"`
	Warning    string `json:"warning,omitempty"`
	Error      string `json:"error,omitempty"`
}

func (s *supervisor) serveCommands(ctx context.Context, listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go s.serveCommand(ctx, link.NewConn(conn))
	}
}

func (s *supervisor) serveCommand(ctx context.Context, conn *link.Conn) {
	defer conn.Close()
	asked, err := link.Receive[command](conn, link.MaxMessage)
	if err != nil {
		return
	}
	g := s.guest.Load()
	status := Status{Protocol: version.Protocol, Booting: g == nil}
	var stream *link.Conn
	if g != nil {
		status.Emulated, status.KVMFailure, status.Warning = g.emulated, g.kvmFailure, s.ports.warning()
		if stream, err = s.perform(ctx, g, asked); err != nil {
			status.Error = err.Error()
		}
	}
	_ = link.Send(conn, status)
	if stream != nil {
		link.Splice(conn, stream)
	}
}

// perform returns a stream for the commands that go on as one.
func (s *supervisor) perform(ctx context.Context, g *guest, asked command) (*link.Conn, error) {
	switch asked.Operation {
	case opStatus:
		err := g.call(ctx, 2*answerLimit, link.Request{Kind: link.Hello}) // the client gives up first
		return nil, err
	case opExec:
		ctx, cancel := context.WithTimeout(ctx, answerLimit)
		defer cancel()
		return g.session.Request(ctx, link.Request{Kind: link.Exec, Time: time.Now()})
	case opSettle:
		record, err := s.Folder.Read()
		if err == nil {
			err = g.call(ctx, 10*time.Minute, link.Request{Kind: link.Settle, Identity: link.Identity{Workspace: record.Workspace}})
		}
		return nil, err
	case opReload:
		return nil, s.reload(ctx, g)
	case opPublish:
		return nil, s.publish(ctx, g)
	}
	return nil, fmt.Errorf("the running sandbox does not know the command %q\nRestart it with: agentbox stop && agentbox start", asked.Operation)
}
