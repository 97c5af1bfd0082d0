package sandbox

import (
	"context"

	"agentbox/internal/activity"
	"agentbox/internal/verify"
)

// Verify tries the boundary from inside, starting the VM if it must.
func (s Sandbox) Verify(ctx context.Context) ([]verify.Result, error) {
	defer activity.Step(ctx, "Trying the boundary of "+s.Name)()
	return verify.Run(ctx, verify.Target{Guest: s.Guest(), Start: s.Start, Project: s.Project, Capabilities: s.Driver.Capabilities()})
}
