package mcp

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/servermodes"
)

const (
	maxProgressBytes = 200
	// progressGap keeps a stream of tokens from becoming a stream of notifications.
	progressGap = 500 * time.Millisecond
)

// progress tells a client that asked for it what the agent last said. It also
// reports while the agent is silent, because clients restart their timeout on it.
type progress struct {
	spoke    chan struct{}
	cancel   context.CancelFunc
	reporter sync.WaitGroup

	mu    sync.Mutex
	words string
}

func startProgress(ctx context.Context, call *sdk.CallToolRequest, heartbeat time.Duration) *progress {
	p := &progress{spoke: make(chan struct{}, 1)}
	ctx, p.cancel = context.WithCancel(ctx)
	if token := call.Params.GetProgressToken(); token != nil {
		p.reporter.Go(func() {
			for step := 1.0; ctx.Err() == nil; step++ {
				// A client that has gone ends the run by another way.
				_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: step, Message: p.message()})
				wait(ctx, min(progressGap, heartbeat), nil)
				wait(ctx, heartbeat, p.spoke)
			}
		})
	}
	return p
}

func wait(ctx context.Context, limit time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(limit):
	}
}

// observe never blocks, so a slow client does not hold the agent up.
func (p *progress) observe(event servermodes.Event) {
	if event.Text == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.words += event.Text
	p.words = p.words[max(0, len(p.words)-maxProgressBytes):]
	select {
	case p.spoke <- struct{}{}:
	default:
	}
}

func (p *progress) message() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(strings.Join(strings.Fields(strings.ToValidUTF8(p.words, "")), " "), "working")
}

// stop returns when no more notifications will be sent.
func (p *progress) stop() {
	p.cancel()
	p.reporter.Wait()
}
