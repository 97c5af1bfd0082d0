package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/cron"
)

// CronDir holds the history of the scheduled jobs.
func (e Environment) CronDir() string {
	return cmp.Or(e.Setting("CRON_MODE_HISTORY_DIR"), e.inDataDir("cron"))
}

// Scheduler reads the cron file. A quiet one sends nothing to Telegram.
func (s Settings) Scheduler(engine *servermodes.Engine, log *slog.Logger, quiet bool) (*cron.Scheduler, error) {
	e := s.Environment
	file := e.Setting("CRON_MODE_FILE")
	if file == "" {
		return nil, errors.New("cron mode needs its jobs; set CLAUDEBOX_CRON_MODE_FILE")
	}
	zone, err := e.zone()
	if err != nil {
		return nil, fmt.Errorf("read the time zone: %w", err)
	}
	return cron.New(engine, cron.Config{
		File: file, Dir: e.CronDir(), Token: e.Setting("TELEGRAM_MODE_TOKEN"), ServerURL: e.Get(BotServer),
		Quiet: quiet, Grace: s.Grace, Clock: zoneClock{zone}, Log: log,
	})
}

func (e Environment) zone() (*time.Location, error) {
	if path := e.Get(ZoneFile); path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return time.LoadLocationFromTZData("Host", data)
	}
	return time.Local, nil
}

type zoneClock struct{ zone *time.Location }

func (c zoneClock) Now() time.Time                       { return time.Now().In(c.zone) }
func (zoneClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

func (s Server) cronMode(_ context.Context, engine *servermodes.Engine) (mode, error) {
	scheduler, err := s.Scheduler(engine, s.Log, false)
	return func(ctx context.Context) error {
		scheduler.Run(ctx)
		return nil
	}, err
}
