package sandbox

import (
	"context"

	"agentbox/internal/verify"
)

// Verify tries the boundary from inside, starting the VM if it must.
func (s Sandbox) Verify(ctx context.Context) ([]verify.Result, error) {
	return verify.Run(ctx, verify.Target{Guest: s.Guest(), Start: s.Start, Project: s.Project, Capabilities: s.Driver.Capabilities()})
}
