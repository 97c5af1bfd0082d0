package verify

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
)

// tripwire is a listener that only notes that someone connected. It does so
// before it hangs up, so a client that has ended has been noted.
type tripwire struct {
	listener net.Listener
	tripped  atomic.Bool
}

func listen(ctx context.Context, network, address string) (*tripwire, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, network, address)
	if err != nil {
		return nil, fmt.Errorf("open a canary listener: %w", err)
	}
	wire := &tripwire{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			wire.tripped.Store(true)
			_ = conn.Close()
		}
	}()
	return wire, nil
}

func (w *tripwire) address() string { return w.listener.Addr().String() }

func (w *tripwire) close() { _ = w.listener.Close() }
