package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"agentbox/internal/sandbox"
	"agentbox/internal/serve/launch"
)

type serveFlags struct {
	launch.Request
	detach, newTokens, allowSecrets bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	var stop, logs, reload bool
	command := &cobra.Command{
		Use:   "serve [path]",
		Short: "Serve the agent over REST, OpenAI, MCP, Telegram and cron",
		Long: `Serve the agent from inside the sandbox, by default over REST, OpenAI and MCP on
127.0.0.1:8080. Each surface has a token of its own, which stays the same from one
start to the next. Telegram takes its token from CLAUDEBOX_TELEGRAM_MODE_TOKEN.`,
		Example: "  agentbox serve\n  agentbox serve --telegram telegram.yml --cron cron.yaml --detach\n  agentbox serve --stop",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if cmd.Flags().Changed("port") && f.Port == 0 {
				return usagef("--port must be from 1 to 65535")
			}
			if !stop && !logs && !reload {
				return a.serve(ctx, optional(args, 0), f)
			}
			s, err := a.find(ctx, optional(args, 0))
			switch {
			case err != nil:
				return err
			case stop:
				return a.stopServing(ctx, s)
			case reload:
				return a.reloadBot(ctx, s)
			}
			if err := s.FollowServer(ctx, fromGuest(a.out)); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.API, "api", false, "serve REST and the OpenAI protocol")
	flags.BoolVar(&f.MCP, "mcp", false, "serve MCP")
	flags.StringVar(&f.Telegram, "telegram", "", "run a Telegram bot with the settings in `FILE`")
	flags.StringVar(&f.Cron, "cron", "", "run the scheduled jobs in `FILE`")
	flags.Uint16Var(&f.Port, "port", 0, "the `PORT` on 127.0.0.1 (default 8080, or 8081 for MCP alone)")
	flags.StringVar(&f.Agent, "agent", "", "claude (the default) or codex")
	flags.BoolVar(&f.newTokens, "new-tokens", false, "replace the tokens")
	flags.BoolVarP(&f.detach, "detach", "d", false, "leave it running in the background")
	flags.BoolVar(&stop, "stop", false, "stop the server")
	flags.BoolVar(&logs, "logs", false, "follow the server's log")
	flags.BoolVar(&reload, "reload", false, "copy the Telegram file in again, for the bot's /reload")
	allowSecretsFlag(command, &f.allowSecrets)
	for _, start := range []string{"api", "mcp", "telegram", "cron", "port", "agent", "new-tokens", "detach"} {
		command.MarkFlagsMutuallyExclusive(start, "stop", "logs", "reload")
	}
	return command
}

func (a *app) serve(ctx context.Context, path string, f serveFlags) error {
	s, err := a.find(ctx, path)
	if err != nil {
		return err
	}
	plan, err := f.Plan(os.Environ(), s.Driver.Capabilities().HostAlias)
	if err != nil {
		return err
	}
	if err := s.Regate(ctx, f.allowSecrets); err != nil {
		return err
	}
	// A reader that leaves must not end this command before it has closed up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	server := sandbox.Server{API: plan.API, MCP: plan.MCP, Port: plan.Port, Telegram: plan.Telegram, Cron: plan.Cron}
	tokens, err := s.Serve(ctx, sandbox.ServeOptions{
		Server: server, Spec: plan.Spec, Needs: plan.BotHost, Grace: plan.Grace,
		Tokens: sandbox.Tokens{API: plan.APIToken, MCP: plan.MCPToken}, NewTokens: f.newTokens,
	})
	if err != nil {
		return err
	}
	if plan.BotHost != nil {
		a.notef("warning: %s is allowed while the server runs. The agent's sudo can read the bot's token, and Telegram is a way out for your data.", plan.BotHost)
	}
	err = a.printf("%s serves %s.%s", s.Name, describeServer(server), howToConnect(s.Name, server, tokens, plan.Model))
	if f.detach {
		a.notef("See its log with agentbox serve --logs, and end it with: agentbox serve --stop")
		return err
	}
	return a.attendServer(ctx, s)
}

// attendServer shows the log, and takes the server along when it is interrupted.
func (a *app) attendServer(ctx context.Context, s sandbox.Sandbox) error {
	failure := s.FollowServer(ctx, fromGuest(a.err))
	err := s.StopServing(context.WithoutCancel(ctx))
	if errors.Is(err, sandbox.ErrNotServing) {
		err = nil
	}
	if err == nil && (ctx.Err() != nil || failure == nil) {
		a.notef("Stopped the server.")
		return nil
	}
	return cmp.Or(err, failure)
}

func howToConnect(name string, server sandbox.Server, tokens sandbox.Tokens, model string) string {
	var text strings.Builder
	url := fmt.Sprintf("http://127.0.0.1:%d", server.Port)
	bearer := func(token string) string { return shellquote.Join("Authorization: Bearer " + token) }
	if server.API {
		fmt.Fprintf(&text, "\n\nREST:\n  curl %s/run -H %s --json '{\"prompt\": \"What does this project do?\"}'", url, bearer(tokens.API))
		fmt.Fprintf(&text, "\n\nOpenAI clients, with the model %s:\n  export OPENAI_BASE_URL=%s/openai/v1 OPENAI_API_KEY=%s", model, url, shellquote.Join(tokens.API))
		url += "/mcp"
	}
	if server.MCP {
		fmt.Fprintf(&text, "\n\nMCP:\n  claude mcp add --transport http %s %s/ --header %s", name, url, bearer(tokens.MCP))
	}
	return text.String()
}

func (a *app) stopServing(ctx context.Context, s sandbox.Sandbox) error {
	err := s.StopServing(ctx)
	if errors.Is(err, sandbox.ErrNotServing) {
		return a.printf("%s is not serving.", s.Name)
	}
	if err != nil {
		return err
	}
	return a.printf("Stopped the server.")
}

func (a *app) reloadBot(ctx context.Context, s sandbox.Sandbox) error {
	server, err := s.LastServer()
	if err != nil || server.Telegram == "" {
		return cmp.Or(err, errors.New("no Telegram bot is running\nStart one with: agentbox serve --telegram FILE"))
	}
	file, err := launch.TelegramFile(server.Telegram)
	if err == nil {
		err = s.ReplaceServerFiles(ctx, file)
	}
	if err != nil {
		return err
	}
	return a.printf("Copied %s in. Send /reload to the bot.", server.Telegram)
}
