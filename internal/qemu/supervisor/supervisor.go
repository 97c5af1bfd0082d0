// Package supervisor is the detached process that owns one running sandbox:
// its QEMU, its link and its proxy. Commands reach it through Client.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"agentbox/internal/egress"
	"agentbox/internal/gateway"
	"agentbox/internal/link"
)

const (
	// shutdownLimit is how long a guest gets to turn itself off.
	shutdownLimit = 20 * time.Second
	tickInterval  = 5 * time.Second
)

type supervisor struct {
	Options
	proxy *egress.Proxy
	ports publisher
	// guest is nil until the boot is over.
	guest atomic.Pointer[guest]
}

// run boots the machine, calls booted, and serves until ctx or the guest ends.
func run(ctx context.Context, options Options, booted func()) error {
	claim, err := options.Folder.Claim()
	if err != nil {
		return err
	}
	defer claim.Close()
	s := &supervisor{Options: options, proxy: egress.New(egress.Options{Dir: options.Folder.Network(), Sandbox: options.Folder.Name(), Withheld: options.Withheld})}
	defer s.proxy.Close()
	defer s.ports.close()
	models, err := gateway.New(gateway.Options{Find: options.findLogin, AnthropicBaseURL: options.AnthropicBaseURL, OpenAIBaseURL: options.OpenAIBaseURL})
	if err != nil {
		return err
	}
	defer models.Close()
	listener, err := options.Folder.Listen()
	if err != nil {
		return fmt.Errorf("open the control socket: %w", err)
	}
	defer listener.Close()

	// Services outlast ctx, since a guest still uses them while it shuts down.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	go s.serveCommands(serving, listener)

	console := openConsole(options.Folder)
	defer console.Close()
	g, err := s.boot(ctx, console)
	if err != nil {
		return err
	}
	defer g.kill()
	go services{folder: options.Folder, proxy: s.proxy, gateway: models}.serve(serving, g.session)
	_ = s.publish(serving, g) // A port that is taken becomes the status's warning.
	s.guest.Store(g)
	// A port that is taken in the guest is reported when it is next allowed.
	_ = s.reload(ctx, g)
	booted()
	return s.watch(ctx, g)
}

func (s *supervisor) watch(ctx context.Context, g *guest) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-g.vm.Done():
			return errors.New("the VM ended by itself")
		case <-g.session.Done():
			return fmt.Errorf("the link to the guest ended: %w", g.session.Err())
		case <-ctx.Done():
			return g.shutDown(context.WithoutCancel(ctx))
		case <-ticker.C:
			if _, err := s.Folder.Read(); errors.Is(err, fs.ErrNotExist) {
				return errors.New("the sandbox's folder was deleted")
			}
			// Every request carries the time, which mends the clock after the host has slept.
			go func() { _ = g.call(ctx, tickInterval, link.Request{Kind: link.Hello}) }()
		}
	}
}

// reload acts on a change of the rules.
func (s *supervisor) reload(ctx context.Context, g *guest) error {
	s.proxy.Reload()
	err := g.call(ctx, 10*time.Second, link.Request{Kind: link.HostPorts, Ports: s.proxy.HostPorts()})
	return err
}
