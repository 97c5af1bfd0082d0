package guesttool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"agentbox/internal/guestconf"
	"agentbox/internal/interrupt"
	"agentbox/internal/serve"
	"agentbox/servermodes"
)

func (t Tool) serveCommand() *cobra.Command {
	var bind string
	command := &cobra.Command{
		Use: "serve", Short: "Serve the agent in the modes that claudebox's variables turn on", Args: cobra.NoArgs,
		Example: "  CLAUDEBOX_API_MODE=1 CLAUDEBOX_WORKSPACE=~/work agentbox-guest serve",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interrupt.Context(cmd.Context())
			defer stop()
			settings, err := t.serverSettings(os.Environ())
			if err != nil {
				return err
			}
			server := serve.Server{Settings: settings, Log: settings.NewLog(t.Stderr)}
			if settings.ServesHTTP() {
				if server.Listener, err = settings.Listen(ctx, bind); err != nil {
					return err
				}
			}
			return runServer(ctx, server)
		},
	}
	command.Flags().StringVar(&bind, "bind", "", "the IP address to listen on (default: all if every surface has a token, else 127.0.0.1)")
	return command
}

func runServer(ctx context.Context, server serve.Server) error {
	if err := hideFromAgents(); err != nil {
		return err
	}
	// Git, and so any hook that an agent writes, inherits this process's environment.
	if err := setEnvironment(server.Environment.WithoutTokens()); err != nil {
		return err
	}
	return server.Run(ctx)
}

// hideFromAgents keeps the agents, which run as the same user, from reading this process's tokens in /proc.
func hideFromAgents() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// serverSettings fits the variables to this machine. In a sandbox the root is
// the clone, and the agents start through their wrappers, which bring the login.
func (t Tool) serverSettings(environment serve.Environment) (serve.Settings, error) {
	settings, err := environment.Settings()
	if err != nil {
		return settings, err
	}
	engine := &settings.Engine
	sandbox, err := t.settings()
	if errors.Is(err, fs.ErrNotExist) {
		engine.Root = cmp.Or(engine.Root, ".")
		engine.Root, err = filepath.Abs(engine.Root)
		return settings, err
	}
	if !filepath.IsAbs(engine.Root) {
		engine.Root = filepath.Join(sandbox.Workspace, engine.Root)
	}
	engine.Commands = map[string][]string{servermodes.Claude: {guestconf.ClaudeAgent}, servermodes.Codex: {guestconf.CodexAgent}}
	return settings, err
}
