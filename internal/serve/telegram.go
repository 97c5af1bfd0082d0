package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/telegram"
)

// inDataDir names a file in claudebox's own folder, so that one copied from there is found.
func (e Environment) inDataDir(name string) string {
	return filepath.Join(e.Get("HOME"), ".aicodebox", name)
}

func (s Server) telegramMode(ctx context.Context, engine *servermodes.Engine) (mode, error) {
	e := s.Environment
	config := telegram.Config{
		Token: e.Setting("TELEGRAM_MODE_TOKEN"), ServerURL: e.Get(BotServer),
		File:          cmp.Or(e.Setting("TELEGRAM_MODE_CONFIG"), e.inDataDir("telegram.yml")),
		OverridesFile: cmp.Or(e.Setting("TELEGRAM_MODE_OVERRIDES"), e.inDataDir("telegram_overrides.json")),
		CronDir:       e.CronDir(), Models: s.Models, Log: s.Log,
	}
	if config.Token == "" {
		return nil, errors.New("the bot needs its token from @BotFather; set CLAUDEBOX_TELEGRAM_MODE_TOKEN")
	}
	if efforts := e.Setting("AVAILABLE_EFFORTS"); efforts != "" {
		config.Efforts = splitList(efforts)
	}
	if chat := e.Get("TELEGRAM_CHAT_ID"); chat != "" {
		var err error
		if config.ChatID, err = strconv.ParseInt(chat, 10, 64); err != nil {
			return nil, fmt.Errorf("TELEGRAM_CHAT_ID is %q, which is not a chat's number", chat)
		}
	}
	bot, err := telegram.New(engine, config)
	if err != nil {
		return nil, err
	}
	// Whoever starts the server should hear of a wrong token, and not wait long for a slow network.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return bot.Run, bot.Check(ctx)
}
