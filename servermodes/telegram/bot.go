// Package telegram lets the people in chosen Telegram chats talk to the agent.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-telegram/bot/models"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/keyedfile"
	"agentbox/servermodes/internal/markup"
	"agentbox/servermodes/internal/task"
)

const (
	maxWorkingChats = 4
	// farewellLimit is how long a stopping bot may take to tell its chats.
	farewellLimit = 5 * time.Second
)

// Config sets up a Bot. Token and OverridesFile are required.
type Config struct {
	Token string
	// ServerURL replaces Telegram's own Bot API server.
	ServerURL string
	// File is telegram.yml. While it is missing, only ChatID is admitted.
	File   string
	ChatID int64
	// OverridesFile keeps what the chats set by command.
	OverridesFile string
	// CronDir is the scheduler's state folder. With it, a reply to a job's
	// message has that run's context.
	CronDir string
	// Models and Efforts are what /model and /effort offer. Nil means the agent's own.
	Models, Efforts []string
	Log             *slog.Logger
}

// Bot answers Telegram messages with runs of an engine.
type Bot struct {
	config   Config
	engine   *servermodes.Engine
	client   *botapi.Client
	me       *models.User
	slots    chan struct{}
	handlers sync.WaitGroup

	mu        sync.Mutex
	file      file
	overrides map[string]overrides
	// working has the way to cancel each chat's run.
	working map[int64]context.CancelCauseFunc
	// latest is closed when a chat's newest update has been handled.
	latest map[int64]chan struct{}
}

// New reads the bot's files. It does not reach Telegram yet.
func New(engine *servermodes.Engine, config Config) (*Bot, error) {
	if config.OverridesFile == "" {
		return nil, errors.New("the bot needs a file for its overrides")
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	b := &Bot{
		config: config, engine: engine, slots: make(chan struct{}, maxWorkingChats),
		working: map[int64]context.CancelCauseFunc{}, latest: map[int64]chan struct{}{},
	}
	var err error
	if b.file, err = loadFile(config.File, config.ChatID); err != nil {
		return nil, err
	}
	if b.overrides, err = keyedfile.Read[overrides](config.OverridesFile); err != nil {
		return nil, err
	}
	if b.client, err = botapi.New(config.Token, config.ServerURL, config.Log); err != nil {
		return nil, err
	}
	return b, nil
}

// Check fails if Telegram refuses the token before ctx ends. A lost network is no failure.
func (b *Bot) Check(ctx context.Context) error {
	if _, err := b.client.Connect(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// Run answers messages until ctx ends, and then cancels the chats' runs. It
// waits out a lost network, and fails only if Telegram refuses the token.
func (b *Bot) Run(ctx context.Context) error {
	var err error
	if b.me, err = b.client.Connect(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	b.config.Log.Info("the Telegram bot is ready", "name", "@"+b.me.Username, "chats", len(b.file.allowed))
	sending, stop := task.Linger(ctx, farewellLimit)
	defer stop()
	b.client.Poll(ctx, func(update *models.Update) { b.dispatch(sending, update) })
	b.mu.Lock()
	for _, cancel := range b.working {
		cancel(errStopping)
	}
	b.mu.Unlock()
	b.handlers.Wait()
	return nil
}

// dispatch ignores edits, which would run a prompt twice.
func (b *Bot) dispatch(ctx context.Context, update *models.Update) {
	if message := update.Message; message != nil {
		b.inOrder(message.Chat.ID, func() { b.onMessage(ctx, message) })
	} else if press := update.CallbackQuery; press != nil && press.Message.Message != nil {
		b.inOrder(press.Message.Message.Chat.ID, func() { b.onButton(ctx, press) })
	}
}

// inOrder handles a chat's updates one after another, and chats side by side.
func (b *Bot) inOrder(chat int64, handle func()) {
	done := make(chan struct{})
	b.mu.Lock()
	previous := b.latest[chat]
	b.latest[chat] = done
	b.mu.Unlock()
	b.handlers.Go(func() {
		if previous != nil {
			<-previous
		}
		handle()
		close(done)
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.latest[chat] == done {
			delete(b.latest, chat)
		}
	})
}

func (b *Bot) currentFile() file {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.file
}

func (b *Bot) onMessage(ctx context.Context, message *models.Message) {
	chat := botapi.Chat{ID: message.Chat.ID}
	if message.IsTopicMessage {
		chat.Topic = message.MessageThreadID
	}
	var user int64
	if message.From != nil {
		user = message.From.ID
	}
	command, isCommand := parseCommand(message.Text)
	if isCommand && !command.isFor(b.me.Username) {
		return
	}
	file := b.currentFile()
	switch {
	case !file.admits(chat.ID, user):
		b.config.Log.Info("ignored a Telegram message from outside the allowlist", "chat", chat.ID, "user", user)
		if len(file.allowed) == 0 || command.name == "start" || command.name == "help" {
			b.sayf(ctx, chat, "This bot does not answer here yet. Its owner can add chat %d to allowed_chats, "+
				"and user %d to allowed_users if the chat has that list.", chat.ID, user)
		}
	case isCommand:
		b.onCommand(ctx, chat, command)
	case message.Text != "":
		b.startRun(ctx, chat, b.turnFor(message, message.Text))
	default:
		b.onUpload(ctx, chat, message)
	}
}

func (b *Bot) sayf(ctx context.Context, chat botapi.Chat, format string, args ...any) {
	b.send(ctx, chat, markup.Plain(fmt.Sprintf(format, args...)))
}

func (b *Bot) send(ctx context.Context, chat botapi.Chat, text markup.Text) []int {
	ids, err := b.client.Send(ctx, chat, text)
	b.logUndelivered(chat.ID, err)
	return ids
}

func (b *Bot) logUndelivered(chat int64, err error) {
	if err != nil {
		b.config.Log.Error("cannot deliver to Telegram", "chat", chat, "error", err)
	}
}
