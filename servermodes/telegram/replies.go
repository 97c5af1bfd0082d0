package telegram

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-telegram/bot/models"

	"agentbox/servermodes/internal/notices"
)

// turn is a prompt, and the settings under which it runs.
type turn struct {
	chatSettings
	prompt string
	// notice is the cron run that the message replies to, if any.
	notice notices.Notice
}

// turnFor puts before a prompt what its message replies to.
func (b *Bot) turnFor(message *models.Message, prompt string) turn {
	t := turn{chatSettings: b.settings(message.Chat.ID), prompt: prompt}
	earlier := message.ReplyToMessage
	// In a forum, every message replies to the one that opened its topic.
	if earlier == nil || earlier.ForumTopicCreated != nil {
		return t
	}
	if notice, ok := b.findNotice(message.Chat.ID, earlier.ID); ok {
		b.followJob(&t, notice)
		return t
	}
	author, kind := "a user", "text"
	if earlier.From != nil && earlier.From.ID == b.me.ID {
		author = "you, the bot"
	} else if earlier.From != nil && earlier.From.IsBot {
		author = "another bot"
	}
	if upload, ok := uploadIn(earlier); ok {
		kind = upload.kind
	}
	t.prompt = fmt.Sprintf("This is a reply to message %d (from %s; kind: %s), which said:\n%s\n\nThe reply:\n%s",
		earlier.ID, author, kind, cmp.Or(earlier.Text, earlier.Caption, "(no text)"), prompt)
	return t
}

func (b *Bot) findNotice(chat int64, message int) (notices.Notice, bool) {
	if b.config.CronDir == "" {
		return notices.Notice{}, false
	}
	notice, err := notices.Book{Dir: b.config.CronDir}.Find(chat, message)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		b.config.Log.Warn("cannot read which messages came from cron", "error", err)
	}
	return notice, err == nil
}

// followJob starts a new conversation about a cron run, on its branch if it had one.
func (b *Bot) followJob(t *turn, notice notices.Notice) {
	t.notice, t.fresh = notice, true
	t.prompt = fmt.Sprintf("This is a reply to the report of the scheduled job %s, which fired at %s. Its full logs are in %s.\n\n"+
		"The job's instruction:\n%s\n\nIts result:\n%s\n\nThe reply:\n%s",
		notice.Job, notice.FiredAt, notice.HistoryDir, notice.Instruction, notice.Result, t.prompt)
	if notice.Branch == "" {
		return
	}
	if notice.Agent != b.agentOf(t.chatSettings) {
		t.Agent, t.Model = notice.Agent, ""
	}
	t.Branch, t.Base, t.Workspace = notice.Branch, notice.Base, notice.Workspace
}
