// Package serve makes a server of claudebox's variables: one engine, and the
// modes that they ask for.
package serve

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"

	"golang.org/x/sync/errgroup"

	"agentbox/servermodes"
)

// Server is Settings, and what the process around it supplies.
type Server struct {
	Settings
	// Listener takes the HTTP requests, if Settings.ServesHTTP.
	Listener net.Listener
	Log      *slog.Logger
	// Ready, unless it is nil, is called once every mode has accepted its settings.
	Ready func()
}

// mode serves until ctx ends. Its error stops the whole server.
type mode func(ctx context.Context) error

// modes sets up each mode that is on. None has started when it returns.
func (s Server) modes(ctx context.Context, engine *servermodes.Engine) ([]mode, error) {
	var modes []mode
	for _, m := range []struct {
		on    bool
		setUp func(context.Context, *servermodes.Engine) (mode, error)
	}{
		{s.ServesHTTP(), s.httpMode},
		{s.Telegram, s.telegramMode},
		{s.Cron, s.cronMode},
	} {
		if m.on {
			serve, err := m.setUp(ctx, engine)
			if err != nil {
				return nil, err
			}
			modes = append(modes, serve)
		}
	}
	if len(modes) == 0 {
		return nil, errors.New("no mode is on; set CLAUDEBOX_API_MODE, CLAUDEBOX_MCP_MODE, CLAUDEBOX_TELEGRAM_MODE or CLAUDEBOX_CRON_MODE to 1")
	}
	return modes, nil
}

// Run serves until ctx ends. Then it refuses new runs, gives the others
// Settings.Grace to finish, and returns once their processes are gone.
func (s Server) Run(ctx context.Context) error {
	for _, warning := range s.Warnings {
		s.Log.Warn(warning)
	}
	s.Engine.Log = s.Log
	engine, err := servermodes.New(s.Engine)
	if err != nil {
		return err
	}
	modes, err := s.modes(ctx, engine)
	if err != nil {
		return err
	}
	s.Log.Info("started", "agent", engine.Agent(), "root", engine.Root())
	if s.Ready != nil {
		s.Ready()
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, serve := range modes {
		group.Go(func() error { return serve(ctx) })
	}
	<-ctx.Done()
	s.Log.Info("stopping", "runs", len(engine.Runs()), "grace", s.Grace.String())
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Grace)
	defer cancel()
	engine.Shutdown(grace)
	err = group.Wait()
	s.Log.Info("stopped")
	return err
}

// NewLog writes key=value lines, or with Debug more of them, as JSON.
func (s Settings) NewLog(w io.Writer) *slog.Logger {
	if s.Debug {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}
