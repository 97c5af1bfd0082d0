package main

import (
	"context"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"agentbox/internal/hostmcp"
	"agentbox/internal/hostmcp/workspace"
	"agentbox/internal/sandbox"
)

type mcpFlags struct {
	http           bool
	host           string
	port           uint16
	origins        []string
	idleTimeout    int64
	commandTimeout time.Duration
}

func (a *app) mcpCommand() *cobra.Command {
	var f mcpFlags
	// codebox takes several origins after one flag.
	origins := func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("allowed-origins") {
			return nil
		}
		return cobra.NoArgs(cmd, args)
	}
	command := a.onManager("mcp", "Let any MCP client run commands in the registered workspaces' sandboxes", origins,
		func(ctx context.Context, manager *sandbox.Manager, args []string) error {
			f.origins = append(f.origins, args...)
			server := hostmcp.New(ctx, manager, f.commandTimeout)
			defer server.Close()
			if f.http {
				return a.serveMCP(ctx, server, f)
			}
			return server.ServeStreams(a.in, a.out)
		})
	command.Long = `Serve MCP on the standard streams, or over HTTP. Its tools run commands and write
files in the sandboxes of the workspaces that agentbox workspace add has
registered, never on the host. AGENTBOX_MCP_TOKEN replaces the token for HTTP.`
	command.Example = "  claude mcp add agentbox -- agentbox mcp\n  agentbox mcp --http --port 13014"
	flags := command.Flags()
	flags.BoolVar(&f.http, "http", false, "listen for HTTP at /mcp")
	flags.StringVar(&f.host, "host", "127.0.0.1", "the address to listen on")
	flags.Uint16Var(&f.port, "port", 13014, "the `PORT` to listen on")
	flags.StringSliceVar(&f.origins, "allowed-origins", nil, "the web pages that may call, or * (default http://localhost:PORT)")
	flags.Int64Var(&f.idleTimeout, "idle-timeout", 1_800_000, "end an idle HTTP session after this many `MILLISECONDS`; 0 is never")
	flags.DurationVar(&f.commandTimeout, "command-timeout", hostmcp.DefaultCommandTimeout, "end a command after this long")
	command.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range []string{"host", "port", "allowed-origins", "idle-timeout"} {
			if flags.Changed(name) && !f.http {
				return usagef("--%s needs --http", name)
			}
		}
		if f.commandTimeout <= 0 || f.idleTimeout < 0 || f.idleTimeout > workspace.MaxMilliseconds {
			return usagef("a timeout is out of range")
		}
		return nil
	}
	return command
}

func (a *app) serveMCP(ctx context.Context, server *hostmcp.Server, f mcpFlags) (err error) {
	config := hostmcp.HTTP{Token: os.Getenv("AGENTBOX_MCP_TOKEN"), Origins: f.origins, SessionTimeout: time.Duration(f.idleTimeout) * time.Millisecond}
	if config.Token == "" {
		if config.Token, err = server.StoredToken(ctx); err != nil {
			return err
		}
	}
	if config.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(f.host, strconv.Itoa(int(f.port)))); err != nil {
		return err
	}
	if !config.Listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		a.notef("warning: other machines can connect, and the token travels unencrypted")
	}
	err = a.printf("%s", shellquote.Join("claude", "mcp", "add", "--transport", "http", "agentbox",
		"http://"+config.Listener.Addr().String()+"/mcp", "--header", "Authorization: Bearer "+config.Token))
	if err != nil {
		return err
	}
	return server.ListenAndServe(config)
}

func (a *app) watchThrowawayCommand() *cobra.Command {
	command := a.onManager(sandbox.WatchCommand, "", cobra.ExactArgs(1), func(ctx context.Context, manager *sandbox.Manager, args []string) error {
		return manager.WatchThrowaway(ctx, args[0], a.in)
	})
	command.Hidden = true
	return command
}
