package telegram_test

import (
	"os"
	"strings"
	"testing"

	"github.com/go-telegram/bot/models"

	"agentbox/internal/faketelegram"
	"agentbox/servermodes/telegram"
)

func TestOverridesBeatTheFileAndSurviveARestart(t *testing.T) {
	f := start(t, ownerOnly+"default: {model: sonnet, thinking: max}")
	f.talk("/model OPUS", "model: opus")
	f.talk("/model gpt", "unknown model 'gpt' (allowed: [haiku, sonnet, opus, opusplan])")
	f.talk("/effort low", "effort: low")
	f.talk("/system_prompt", "system_prompt: (not set)")
	f.talk("/system_prompt Say <b>ü\nplease", "system_prompt override saved (15 chars)")
	f.talk("/append_system_prompt More", "append_system_prompt override saved (4 chars)")
	f.restart()
	f.talk("/reload", "config reloaded")
	f.talk("/system_prompt", "system_prompt: Say <b>ü\nplease")
	f.talk("hi", "echo: hi")
	f.wantOption("--model", "opus")
	f.wantOption("--effort", "low")
	wantParts(t, f.agent.Last().SystemPrompt+f.agent.Last().AppendSystemPrompt, "Say <b>ü", "More")

	for key, word := range map[string]string{"model": "reset", "effort": "Default", "system_prompt": "clear", "append_system_prompt": "none"} {
		f.talk("/"+key+" "+word, key+" override cleared")
	}
	f.talk("/config", "chat 123:\nagent: claude\ncontinue: true\nmodel: sonnet\nthinking: max\nworkspace: chat_123")
}

func TestOverridesFileVersions(t *testing.T) {
	f := prepare(t, ownerOnly)
	f.write(f.config.OverridesFile, `{"version":2}`)
	if _, err := telegram.New(f.engine, f.config); err == nil || !strings.Contains(err.Error(), "newer agentbox") {
		t.Errorf("a newer file: %v", err)
	}
	f.write(f.config.OverridesFile, `{"123":{"model":"haiku"}}`)
	f.run()
	f.talk("hi", "echo: hi")
	f.wantOption("--model", "haiku")
}

func TestKeyboards(t *testing.T) {
	f := prepare(t, ownerOnly+"default: {allowed_users: [123]}")
	f.config.Models = []string{"haiku", "opus", strings.Repeat("long", 20)}
	f.run()
	press := func(user int64, question faketelegram.Sent, data string) {
		f.Push(models.Update{CallbackQuery: &models.CallbackQuery{
			ID: "1", From: models.User{ID: user}, Data: data,
			Message: models.MaybeInaccessibleMessage{Type: models.MaybeInaccessibleMessageTypeMessage, Message: question.Message()},
		}})
	}
	labels := func(command string) (question faketelegram.Sent, all string) {
		f.say(owner, command)
		question = f.Next(owner)
		for _, button := range question.Buttons {
			all += button.Text + "=" + button.CallbackData + " "
		}
		return question, all
	}
	question, _ := labels("/model")
	press(stranger, question, "model:haiku")
	press(owner, question, "system_prompt:forged")
	press(owner, question, "model:opus")
	if edit := f.want(owner, "model: opus"); edit.Method != "editMessageText" || edit.ID != question.ID {
		t.Errorf("got %+v", edit)
	}
	if _, got := labels("/model"); got != "haiku=model:haiku ✓ opus=model:opus reset=model:__reset__ " {
		t.Errorf("the keyboard is %q", got)
	}
	question, got := labels("/effort")
	wantParts(t, got, "off=effort:off", "xhigh=effort:xhigh")
	press(owner, question, "effort:__reset__")
	f.want(owner, "effort override cleared")
}

func TestWhatCountsAsACommand(t *testing.T) {
	f := start(t, ownerOnly)
	f.say(owner, "/start@another_bot")
	f.talk("/START@"+faketelegram.BotName, "agentbox bot ready (agent: claude)")
	f.talk("/nope", "unknown command /nope; see /help")
	f.talk("/etc/hosts is wrong", "echo: /etc/hosts is wrong")
	f.say(owner, "/help")
	wantParts(t, f.Next(owner).Text, "/fetch <path>", "/reload")
}

func TestAFailedReloadKeepsTheOldSettings(t *testing.T) {
	f := start(t, ownerOnly+"default: {model: opus}")
	f.write(f.config.File, "allowed_chats: [5]\ndefault:\n  modell: haiku\n")
	f.say(owner, "/reload")
	wantParts(t, f.Next(owner).Text, "reload failed: ", "line 3", `"modell"`)
	f.talk("hi", "echo: hi")
	f.wantOption("--model", "opus")

	f.write(f.config.File, ownerOnly+"default: {model: haiku}")
	f.talk("/reload", "config reloaded")
	f.talk("hi", "echo: hi")
	f.wantOption("--model", "haiku")
}

func TestBadFilesNameTheLineTheKeyAndTheFix(t *testing.T) {
	path := t.TempDir() + "/telegram.yml"
	for file, want := range map[string]string{
		"allowed_chat: [1]":                        `line 1: unknown key "allowed_chat"; the nearest known key here is allowed_chats`,
		"allowed_chats:\n  - 1\n  - '@me'":         `line 3: allowed_chats: "@me" is not a whole number; write one like 123456789`,
		"allowed_chats: [1]\nallowed_chats: [2]":   "line 2: allowed_chats: already set on line 1",
		"default:\n  continue: maybe":              `line 2: continue: "maybe" is neither true nor false`,
		"default:\n  effort: huge":                 `line 2: effort: unknown effort level "huge": use off`,
		"default:\n  allowed_users: me":            "line 2: allowed_users:",
		"default:\n\tmodel: opus":                  "indent with spaces",
		"default:\n  model:opus":                   "with a space after each colon",
		"chats:\n  me: {}":                         `line 2: me: "me" is not a whole number`,
		"chats:\n  1:\n    workspace: ../x":        `line 3: workspace: "../x" is outside the project`,
		"chats:\n  1:\n    branch: a..b":           `line 3: branch: Git does not accept "a..b"`,
		"chats:\n  1:\n    agent: gemini":          "use claude or codex",
		"chats:\n  1:\n    model: --settings":      "is not a model's name",
		"allowed_chats: [1]\n---\ndefault: {}":     "a second document",
		"default: {system_prompt: caf\xe9}":        "save the file as UTF-8",
		"# " + strings.Repeat("long ", 1<<18) + "": "larger than 1 MiB",
	} {
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := telegram.CheckFile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q:\n got %v\nwant %s", file, err, want)
		}
	}
}

func TestAFileAsWindowsSavesIt(t *testing.T) {
	f := start(t, "\uFEFF---\r\nallowed_chats:\r\n  - \"123\"   # me\r\nchats:\r\n  '123':\r\n    continue: no\r\n    effort: High\r\n")
	f.talk("/config", "chat 123:\nagent: claude\ncontinue: false\neffort: high\nworkspace: chat_123")
}
