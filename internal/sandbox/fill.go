package sandbox

import (
	"context"
	"fmt"
	"io"

	"agentbox/internal/driver"
	"agentbox/internal/fill"
	"agentbox/internal/guestconf"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
)

// fill sends submodules and Git LFS content, and names what the host lacks.
func (s Sandbox) fill(ctx context.Context, plan fill.Plan) error {
	if len(plan.Empty) > 0 {
		s.manager.warnf("these submodules are left empty, since this machine lacks their commits: %s\nFill them with: git submodule update --init --recursive && agentbox sync", project.Few(plan.Empty))
	}
	if len(plan.Pointers) > 0 {
		s.manager.warnf("these Git LFS files are left as pointers, since this machine lacks their content: %s\nFill them with: git lfs fetch && agentbox sync", project.Few(plan.Pointers))
	}
	if !plan.Needed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.manager.Config.FetchTimeout)
	defer cancel()
	var said safetext.Tail
	err := plan.Send(ctx, func(ctx context.Context, step string, stdin io.Reader, stdout io.Writer) error {
		return s.Guest().Run(ctx, driver.Command{Args: thenSync(guestconf.Binary, "fill", step), Stdin: stdin, Stdout: stdout})
	}, &said)
	if warning := said.String(); warning != "" {
		s.manager.warnf("%s", warning)
	}
	if err != nil {
		return fmt.Errorf("send submodules and Git LFS content: %w\nTry again with: agentbox sync", err)
	}
	return nil
}

// thenSync makes what a command writes outlast a kill of the VM.
func thenSync(args ...string) []string {
	return append([]string{"sh", "-ec", `"$@"; sync`, "sh"}, args...)
}

func (s Sandbox) refill(ctx context.Context) error {
	plan, err := fill.Survey(ctx, s.repo())
	if err != nil {
		return err
	}
	return s.fill(ctx, plan)
}

// lackedLFS narrows a guest's new LFS content to what the host does not hold.
func (s Sandbox) lackedLFS(ctx context.Context, work guestconf.Work) guestconf.Work {
	has, err := fill.HostHas(ctx, s.repo())
	if err != nil || work.Nested {
		return work
	}
	lacked := guestconf.Work{Kind: work.Kind, Dir: work.Dir}
	for i, oid := range work.Objects {
		if !has(oid) {
			lacked.Files = append(lacked.Files, work.Files[i])
		}
	}
	lacked.FileCount = len(lacked.Files)
	return lacked
}
