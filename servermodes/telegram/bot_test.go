package telegram_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-telegram/bot/models"

	"agentbox/internal/faketelegram"
	"agentbox/internal/standin"
	"agentbox/servermodes"
	"agentbox/servermodes/telegram"
)

func TestChatSettingsLieOverTheDefaults(t *testing.T) {
	f := start(t, `allowed_chats: [123, -123]
default: {model: sonnet, effort: high, continue: true, append_system_prompt: Be brief.}
chats:
  123: {workspace: my-project, model: opus, system_prompt: You are a senior engineer}
  -123: {continue: false, thinking: low}
`)
	f.talk("one", "echo: one")
	first := f.agent.Last()
	if first.Dir != f.path("my-project") || first.SystemPrompt != "You are a senior engineer" {
		t.Errorf("the run was %+v", first)
	}
	wantParts(t, first.AppendSystemPrompt, "[SEND_FILE:", "\n\nBe brief.")
	f.wantOption("--model", "opus")
	f.wantOption("--effort", "high")
	f.talk("two", "echo: two")
	f.wantOption("--resume", first.SessionID)

	for range 2 {
		f.say(group, "hi")
		f.want(group, "echo: hi")
	}
	f.wantOption("--model", "sonnet")
	f.wantOption("--effort", "low")
	f.wantOption("--resume", "")
}

func TestChatsShareNeitherFolderNorConversation(t *testing.T) {
	f := start(t, "allowed_chats: [123, -123, -7, 8, 9]\nchats: {8: {workspace: both}, 9: {workspace: both}}")
	f.write(f.path("chat_7/from-claudebox"), "")
	for chat, folder := range map[int64]string{123: "chat_123", -123: "chat_-123", -7: "chat_7", 8: "both", 9: "both"} {
		f.say(chat, "hi")
		f.want(chat, "echo: hi")
		if dir := f.agent.Last().Dir; dir != f.path(folder) {
			t.Errorf("chat %d works in %s, want %s", chat, dir, folder)
		}
		f.wantOption("--resume", "")
	}
	if status := f.repo.Git("status", "--porcelain"); status != "?? chat_7/" {
		t.Errorf("Git sees the chats' folders: %s", status)
	}
}

func TestOnlyListedChatsAndUsersAreAdmitted(t *testing.T) {
	f := start(t, "allowed_chats: [-123, -5]\ndefault: {allowed_users: [123]}\nchats: {-5: {allowed_users: [666]}}")
	for _, from := range [][2]int64{{stranger, stranger}, {owner, owner}, {group, stranger}, {-5, owner}} {
		chat, user := from[0], from[1]
		f.Post(chat, user, models.Message{Text: "let me in"})
		f.Post(chat, user, models.Message{Text: "/config"})
		f.Post(chat, user, models.Message{Document: &models.Document{FileID: f.Store("x"), FileName: "x"}})
		f.Post(chat, user, models.Message{Text: "/start"})
		wantParts(t, f.Next(chat).Text, fmt.Sprintf("add chat %d to allowed_chats", chat))
	}
	f.say(group, "hi")
	f.want(group, "echo: hi")
	if calls := f.agent.Calls(); len(calls) != 1 {
		t.Errorf("the agent ran %d times", len(calls))
	}
}

func TestNoAllowlistAdmitsNoOne(t *testing.T) {
	f := start(t, "default: {model: opus}")
	f.say(owner, "hi")
	wantParts(t, f.Next(owner).Text, "add chat 123 to allowed_chats")
}

func TestChatIDCountsOnlyWithoutAFile(t *testing.T) {
	f := prepare(t, "")
	f.config.ChatID = owner
	f.run()
	f.talk("hi", "echo: hi")
	f.write(f.config.File, "allowed_chats: [5]")
	f.restart()
	f.say(owner, "/start")
	wantParts(t, f.Next(owner).Text, "does not answer here")
}

func TestBacklogAndEditsRunNothing(t *testing.T) {
	f := prepare(t, ownerOnly)
	f.say(owner, "sent while the bot was away")
	f.run()
	f.Push(models.Update{EditedMessage: &models.Message{Chat: models.Chat{ID: owner}, From: &models.User{ID: owner}, Text: "edited"}})
	f.talk("new", "echo: new")
}

func TestABusyChatCanCancel(t *testing.T) {
	f := start(t, ownerOnly, standin.Reply{Gate: filepath.Join(t.TempDir(), "never")})
	f.talk("/status", "all clear")
	f.talk("/cancel", "nothing running")
	f.say(owner, "work")
	f.Await("sendChatAction")
	f.talk("more", "busy, try again later")
	f.talk("/status", "busy chats:\n123")
	f.talk("/cancel", "cancelled")
	for _, run := range f.engine.Runs() {
		if _, err := run.Wait(); servermodes.KindOf(err) != servermodes.Cancelled {
			t.Errorf("the run ended with %v", err)
		}
	}
}

func TestAWorkspaceThatAnotherFrontHoldsIsBusy(t *testing.T) {
	f := start(t, ownerOnly, standin.Reply{Gate: filepath.Join(t.TempDir(), "never")})
	run, err := f.engine.Start(t.Context(), servermodes.Request{Prompt: "work", Workspace: "chat_123"})
	if err != nil {
		t.Fatal(err)
	}
	f.talk("hi", "busy, try again later")
	run.Cancel()
	_, _ = run.Wait()
}

func TestAStoppingBotTellsItsChats(t *testing.T) {
	f := start(t, ownerOnly, standin.Reply{Gate: filepath.Join(t.TempDir(), "never")})
	f.say(owner, "work")
	f.Await("sendChatAction")
	f.stop()
	f.want(owner, "the server is stopping, so this run was cancelled")
}

func TestFailuresAreReported(t *testing.T) {
	f := start(t, ownerOnly+"default: {workspace: here}", standin.Reply{ExitCode: 3, Stderr: "no <login>"})
	f.talk("hi", "(agent exited with code 3 and no output)\n\nerror: agent exited with code 3: no <login>")
	if err := os.Remove(f.path("here")); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(t.TempDir(), f.path("here")); err != nil {
		t.Fatal(err)
	}
	f.talk("hi", "workspace error: workspace escapes root: 'here'")
}

func TestLongAnswersAreSplitOrAttached(t *testing.T) {
	long := strings.Repeat("**😀** <a> & more\n", 250)
	f := start(t, ownerOnly, standin.Reply{Text: long}, standin.Reply{Text: strings.Repeat("word ", 20_000) + "end"})
	f.say(owner, "hi")
	for lines := 0; lines < 250; {
		sent := f.Next(owner)
		if lines += strings.Count(sent.HTML, "<b>😀</b> &lt;a&gt; &amp; more"); sent.Previewed || sent.HTML == "" {
			t.Fatalf("got %+v", sent)
		}
	}
	f.say(owner, "more")
	f.Next(owner)
	if file := f.Next(owner); file.FileName != "answer.txt" || len(file.Content) != 100_003 {
		t.Errorf("got %s of %d bytes", file.FileName, len(file.Content))
	}
}

func TestCallsAreRetried(t *testing.T) {
	f := prepare(t, ownerOnly)
	f.Fail("getMe", faketelegram.HangUp)
	f.Fail("getUpdates", faketelegram.HangUp, faketelegram.Throttle)
	f.Fail("sendMessage", faketelegram.Throttle, faketelegram.HangUp)
	f.run()
	f.talk("hi", "echo: hi")

	f.Fail("sendMessage", faketelegram.Refuse)
	if sent := f.talk("**a** < b", "echo: a < b"); sent.HTML != "" {
		t.Errorf("refused HTML was sent again: %s", sent.HTML)
	}
}

func TestABadTokenIsNamedButNotShown(t *testing.T) {
	f := prepare(t, ownerOnly)
	for _, token := range []string{"", "secret with spaces", "1:secret"} {
		f.config.Token = token
		bot, err := telegram.New(f.engine, f.config)
		if err == nil {
			err = bot.Run(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), "@BotFather") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", token, err)
		}
	}
}

func TestACheckTellsAWrongTokenFromALostNetwork(t *testing.T) {
	f := prepare(t, ownerOnly)
	f.config.Token = "4242:wrong"
	bot, err := telegram.New(f.engine, f.config)
	if err != nil {
		t.Fatal(err)
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if refused, silent := bot.Check(t.Context()), bot.Check(over); refused == nil || silent != nil {
		t.Errorf("a refusal gives %v, and no answer %v", refused, silent)
	}
}

func TestARepliedMessageIsQuoted(t *testing.T) {
	f := start(t, ownerOnly, standin.Reply{Text: "forty-two"})
	answer := f.talk("hi", "forty-two")
	f.Post(owner, owner, models.Message{Text: "why?", ReplyToMessage: answer.Message()})
	f.Next(owner)
	wantParts(t, f.agent.Last().Prompt, "message 2 (from you, the bot; kind: text)", "forty-two", "why?")
}

func TestAForumTopicIsAnsweredInPlace(t *testing.T) {
	f := start(t, ownerOnly)
	opening := &models.Message{ID: 7, ForumTopicCreated: &models.ForumTopicCreated{Name: "work"}}
	f.Post(owner, owner, models.Message{Text: "hi", IsTopicMessage: true, MessageThreadID: 7, ReplyToMessage: opening})
	if sent := f.want(owner, "echo: hi"); sent.Topic != 7 {
		t.Errorf("the answer went to topic %d", sent.Topic)
	}
}

func TestAChatWithAnAgentAndABranch(t *testing.T) {
	f := start(t, ownerOnly+"default: {model: opus}\nchats: {123: {agent: codex, branch: phone}}",
		standin.Reply{Shell: "git commit -q --allow-empty -m 'Fix <it>' && touch loose", Text: "done"})
	f.say(owner, "fix it")
	answer := f.Next(owner).Text
	if want := fmt.Sprintf("done\n\nCommits on phone:\n%.8s Fix <it>\nFiles left uncommitted: 1", f.repo.Git("rev-parse", "phone")); answer != want {
		t.Errorf("got %q, want %q", answer, want)
	}
	if call := f.agent.Last(); call.Agent != "codex" || strings.Contains(strings.Join(call.Args, " "), "opus") {
		t.Errorf("%s ran with %q", call.Agent, call.Args)
	}
}
