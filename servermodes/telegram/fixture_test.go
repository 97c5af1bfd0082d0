package telegram_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-telegram/bot/models"

	"agentbox/internal/faketelegram"
	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
	"agentbox/servermodes/telegram"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

const (
	owner, stranger, group int64 = 123, 666, -123
	ownerOnly                    = "allowed_chats: [123]\n"
)

type fixture struct {
	*faketelegram.Server
	t      *testing.T
	agent  *standin.Agent
	repo   gittest.Repo
	engine *servermodes.Engine
	config telegram.Config
	stop   func()
}

// prepare makes all but the bot. An empty file is left unwritten.
func prepare(t *testing.T, file string, replies ...standin.Reply) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Server: faketelegram.New(t), t: t, agent: standin.New(t, replies...), repo: gittest.New(t)}
	state := t.TempDir()
	f.config = telegram.Config{
		Token: faketelegram.Token, ServerURL: f.URL, File: filepath.Join(state, "telegram.yml"),
		OverridesFile: filepath.Join(state, "overrides.json"), CronDir: filepath.Join(state, "cron"),
	}
	if file != "" {
		f.write(f.config.File, file)
	}
	var err error
	f.engine, err = servermodes.New(servermodes.Config{Root: f.repo.Dir, StateDir: state, Commands: f.agent.Commands(), Env: f.agent.Env()})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func start(t *testing.T, file string, replies ...standin.Reply) *fixture {
	t.Helper()
	f := prepare(t, file, replies...)
	f.run()
	return f
}

// run starts a bot. When it stops, every message of its must have been read.
func (f *fixture) run() {
	f.t.Helper()
	bot, err := telegram.New(f.engine, f.config)
	if err != nil {
		f.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- bot.Run(ctx) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.t.Error(err)
		}
	})
	f.t.Cleanup(func() {
		f.stop()
		for _, sent := range f.Unread() {
			f.t.Errorf("an unexpected %s to chat %d: %.200q", sent.Method, sent.Chat, sent.Text+sent.FileName)
		}
	})
	f.Await("getUpdates")
}

func (f *fixture) restart() {
	f.stop()
	f.Server = faketelegram.New(f.t)
	f.config.ServerURL = f.URL
	f.run()
}

// say is the owner writing in a chat.
func (f *fixture) say(chat int64, text string) { f.Post(chat, owner, models.Message{Text: text}) }

func (f *fixture) want(chat int64, text string) faketelegram.Sent {
	f.t.Helper()
	sent := f.Next(chat)
	if sent.Text != text {
		f.t.Fatalf("the bot sent (%s) %q, want %q", sent.Method, sent.Text, text)
	}
	return sent
}

// talk is a message in the owner's chat, and the answer that it must get.
func (f *fixture) talk(text, answer string) faketelegram.Sent {
	f.t.Helper()
	f.say(owner, text)
	return f.want(owner, answer)
}

func (f *fixture) path(name string) string { return filepath.Join(f.engine.Root(), name) }

func (f *fixture) write(path, text string) {
	f.t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) wantFile(name, content string) {
	f.t.Helper()
	if got, err := os.ReadFile(f.path(name)); string(got) != content {
		f.t.Errorf("%s holds %q (%v), want %q", name, got, err, content)
	}
}

func (f *fixture) wantOption(name, want string) {
	f.t.Helper()
	if got, _ := f.agent.Last().Option(name); got != want {
		f.t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}
