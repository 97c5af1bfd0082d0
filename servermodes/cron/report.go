package cron

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"agentbox/internal/statefile"
	"agentbox/servermodes/internal/agent"
	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/markup"
	"agentbox/servermodes/internal/notices"
	"agentbox/servermodes/internal/task"
)

// farewellLimit is how long the report of a cancelled run may take.
const farewellLimit = 5 * time.Second

// delivery is telegram.json.
type delivery struct {
	Version   int   `json:"version"`
	ChatID    int64 `json:"chat_id"`
	MessageID int   `json:"message_id"`
}

// report sends a run's result to the job's chat, and files the messages so that
// the bot knows what a reply to one is about.
func (s *Scheduler) report(ctx context.Context, j job, run Summary, text string) error {
	if j.chat == 0 || s.client == nil {
		return nil
	}
	ctx, stop := task.Linger(ctx, farewellLimit)
	defer stop()
	ids, failure := s.client.Send(ctx, botapi.Chat{ID: j.chat}, message(run, text))
	if len(ids) > 0 {
		notice := notices.Notice{
			Job: j.name, FiredAt: run.FiredAt, FinishedAt: run.FinishedAt, ChatID: j.chat, HistoryDir: run.HistoryDir,
			Instruction: j.instruction, Result: agent.Paragraphs(text, run.Error),
		}
		if j.Branch != "" {
			notice.Branch, notice.Base, notice.Workspace, notice.Agent = j.Branch, j.Base, j.Workspace, j.Agent
		}
		if err := (notices.Book{Dir: s.store.dir}).Add(ctx, notice, ids); err != nil {
			return err
		}
		if err := statefile.Write(filepath.Join(run.HistoryDir, "telegram.json"), delivery{formatVersion, j.chat, ids[0]}); err != nil {
			return err
		}
	}
	if failure != nil {
		return fmt.Errorf("send the result to Telegram chat %d: %w", j.chat, failure)
	}
	return nil
}

func message(run Summary, text string) markup.Text {
	var verdict string
	if run.Status != Succeeded {
		verdict = fmt.Sprintf("job failed (rc=%d)\n%s", run.ExitCode, run.Error)
	}
	out := markup.Bold("[" + run.Job + "]")
	switch {
	case strings.TrimSpace(text) != "":
		out = append(append(out, markup.Plain("\n")...), markup.Markdown(text)...)
	case verdict != "":
		out, verdict = append(out, markup.Plain(" "+verdict)...), ""
	default:
		out = append(out, markup.Plain(" finished (no output)")...)
	}
	if footer := agent.Paragraphs(verdict, run.DescribeChanges()); footer != "" {
		out = append(out, markup.Plain("\n\n"+footer)...)
	}
	return out
}
