package interrupt

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"

	"agentbox/internal/assert"
)

func TestAHangUpEndsTheWorkUnlessItIsIgnored(t *testing.T) {
	// The tests may run under nohup themselves.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	ctx, stop := Context(t.Context())
	defer stop()
	assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	<-ctx.Done()
	assert.Contains(t, context.Cause(ctx).Error(), "hangup")

	signal.Ignore(syscall.SIGHUP)
	_, stop = Context(t.Context())
	defer stop()
	assert.Equal(t, "a hang-up is still ignored", signal.Ignored(syscall.SIGHUP), true)
	assert.Equal(t, "SIGTERM still counts", slices.Contains(Signals(), os.Signal(syscall.SIGTERM)), true)
}
