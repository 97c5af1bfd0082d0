package telegram

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/files"
	"agentbox/servermodes/internal/markup"
	"agentbox/servermodes/internal/notices"
	"agentbox/servermodes/internal/task"
)

const (
	chatHint = "Your answer is read in a Telegram chat, often on a phone. Keep it short and use simple Markdown. " +
		"To send a file from your working folder, write [SEND_FILE: relative/path] in the answer."
	busyReply         = "busy, try again later"
	maxFilesPerAnswer = 20
)

var (
	errCancelled = errors.New("cancelled")
	errStopping  = errors.New("the server is stopping, so this run was cancelled")
)

// startRun returns at once, so that the chat's commands work during the run.
func (b *Bot) startRun(ctx context.Context, chat botapi.Chat, t turn) {
	running, cancel := context.WithCancelCause(ctx)
	b.mu.Lock()
	_, busy := b.working[chat.ID]
	if !busy {
		b.working[chat.ID] = cancel
	}
	b.mu.Unlock()
	if busy {
		cancel(nil)
		b.sayf(ctx, chat, busyReply)
		return
	}
	b.handlers.Go(func() {
		b.handlers.Go(func() { b.client.ShowTyping(running, chat) })
		result, err := b.run(running, chat.ID, t)
		b.mu.Lock()
		delete(b.working, chat.ID)
		b.mu.Unlock()
		cancel(nil)
		switch cause := context.Cause(running); {
		case errors.Is(cause, errCancelled):
		case errors.Is(cause, errStopping) && err != nil:
			b.sayf(ctx, chat, "%v", cause)
		default:
			b.answer(ctx, chat, t, result, err)
		}
	})
}

func (b *Bot) cancelRun(chat int64) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	cancel, running := b.working[chat]
	if !running {
		return "nothing running"
	}
	cancel(errCancelled)
	return "cancelled"
}

func (b *Bot) run(ctx context.Context, chat int64, t turn) (servermodes.Result, error) {
	select {
	case b.slots <- struct{}{}:
		defer func() { <-b.slots }()
	case <-ctx.Done():
		return servermodes.Result{}, ctx.Err()
	}
	if _, err := b.prepare(ctx, chat, t.chatSettings); err != nil {
		return servermodes.Result{}, &servermodes.Error{Kind: servermodes.BadWorkspace, Message: err.Error()}
	}
	request := t.Request(t.prompt)
	request.Workspace = b.folderOf(chat, t.chatSettings)
	request.AppendSystemPrompt = agent.Paragraphs(chatHint, t.AppendSystemPrompt)
	request.Caller, request.Continue = fmt.Sprintf("telegram:%d", chat), !t.fresh
	return b.engine.Run(ctx, request)
}

func (b *Bot) answer(ctx context.Context, chat botapi.Chat, t turn, result servermodes.Result, err error) {
	text, paths := takeFileTags(result.Text)
	for _, path := range paths[:min(len(paths), maxFilesPerAnswer)] {
		b.sendFile(ctx, chat, files.Root{Dir: result.Workspace}, path)
	}
	var notes []string
	if len(paths) > maxFilesPerAnswer {
		notes = append(notes, fmt.Sprintf("Only the first %d files were sent; /fetch gets the others.", maxFilesPerAnswer))
	}
	if strings.TrimSpace(result.Text) == "" && (err == nil || servermodes.KindOf(err) == servermodes.AgentFailed) {
		notes = append(notes, fmt.Sprintf("(agent exited with code %d and no output)", result.ExitCode))
	}
	if err != nil {
		notes = append(notes, explain(err))
	}
	message := markup.Markdown(text)
	if footer := agent.Paragraphs(append(notes, task.Describe(result.Changes))...); footer != "" {
		if len(message) > 0 {
			footer = "\n\n" + footer
		}
		message = append(message, markup.Plain(footer)...)
	}
	ids := b.send(ctx, chat, message)
	// A reply to this answer should stay on the job's branch too.
	if t.notice.Branch != "" && len(ids) > 0 {
		t.notice.Result = text
		if err := (notices.Book{Dir: b.config.CronDir}).Add(ctx, t.notice, ids); err != nil {
			b.config.Log.Warn("cannot remember an answer", "error", err)
		}
	}
}

func explain(err error) string {
	switch servermodes.KindOf(err) {
	case servermodes.Busy, servermodes.QueueFull:
		return busyReply
	case servermodes.BadWorkspace:
		return "workspace error: " + err.Error()
	default:
		return "error: " + task.Clip(err.Error(), 2000)
	}
}

// takeFileTags removes each [SEND_FILE: path] from an answer. A path may hold a pair of brackets.
func takeFileTags(answer string) (text string, paths []string) {
	tag := regexp.MustCompile(`\[SEND_FILE:((?:[^\[\]\n]|\[[^\[\]\n]*\])+)\]`)
	for _, match := range tag.FindAllStringSubmatch(answer, 10*maxFilesPerAnswer) {
		if path := strings.TrimSpace(match[1]); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return strings.TrimSpace(tag.ReplaceAllString(answer, "")), paths
}
