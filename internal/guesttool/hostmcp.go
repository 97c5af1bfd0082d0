package guesttool

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/hostmcp/guestfiles"
	"agentbox/internal/process"
)

// hostMCPCommand is what the host's MCP server runs in the guest.
func (t Tool) hostMCPCommand() *cobra.Command {
	command := &cobra.Command{Use: "host-mcp", Hidden: true}
	command.AddCommand(&cobra.Command{
		Use: "files", Short: "Answer a request for files, as JSON", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var request guestfiles.Request
			if err := json.NewDecoder(cmd.InOrStdin()).Decode(&request); err != nil {
				return err
			}
			outcomes, err := guestfiles.Do(request)
			if err != nil {
				return err
			}
			return json.NewEncoder(t.Stdout).Encode(outcomes)
		},
	}, &cobra.Command{
		Use: "end TAG [LABEL]", Short: "End a command's processes and containers", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			process.KillTagged(args[0])
			if len(args) == 1 {
				return nil
			}
			// The engine may have been starting the command meanwhile.
			defer process.KillTagged(args[0])
			return removeContainers(cmd.Context(), args[1])
		},
	})
	return command
}

func removeContainers(ctx context.Context, label string) error {
	ids, err := exec.CommandContext(ctx, "docker", "ps", "--all", "--quiet", "--filter", "label="+label).Output()
	if err == nil && len(ids) > 0 {
		// It fails for one that --rm is removing already.
		_ = exec.CommandContext(ctx, "docker", append([]string{"rm", "--force"}, strings.Fields(string(ids))...)...).Run()
	}
	return err
}
