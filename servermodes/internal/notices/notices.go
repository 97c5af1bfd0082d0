// Package notices remembers which Telegram messages reported which cron runs,
// so that a reply to one has the run's context.
package notices

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"agentbox/internal/statefile"
	"agentbox/servermodes/internal/keyedfile"
	"agentbox/servermodes/internal/task"
)

const maxKept = 200

// Notice is a run that a message reported.
type Notice struct {
	Job         string `json:"job_name"`
	FiredAt     string `json:"fired_at"`
	FinishedAt  string `json:"finished_at"`
	Instruction string `json:"instruction"`
	Result      string `json:"result"`
	ChatID      int64  `json:"chat_id"`
	HistoryDir  string `json:"history_dir"`
	// These four are set for a job with a branch.
	Branch    string `json:"branch,omitempty"`
	Base      string `json:"base,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Agent     string `json:"agent,omitempty"`
	// Order tells the newest notices, whatever the clock did.
	Order int `json:"order"`
}

// Book is the notices in a cron state folder.
type Book struct{ Dir string }

func (b Book) path() string { return filepath.Join(b.Dir, "telegram_messages.json") }

// A message's id is unique only within its chat.
func key(chat int64, message int) string { return fmt.Sprintf("%d:%d", chat, message) }

// Add files a notice under each of the messages that carried it.
func (b Book) Add(ctx context.Context, notice Notice, messages []int) error {
	unlock, err := statefile.Lock(ctx, b.path()+".lock", nil)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := keyedfile.Read[Notice](b.path())
	if err != nil {
		return err
	}
	notice.Instruction, notice.Result = task.Clip(notice.Instruction, 500), task.Clip(notice.Result, 2000)
	for _, other := range all {
		notice.Order = max(notice.Order, other.Order+1)
	}
	for _, message := range messages {
		all[key(notice.ChatID, message)] = notice
	}
	oldestFirst := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(cmp.Compare(all[a].Order, all[b].Order), cmp.Compare(all[a].FiredAt, all[b].FiredAt))
	})
	for _, old := range oldestFirst[:max(len(all)-maxKept, 0)] {
		delete(all, old)
	}
	return keyedfile.Write(b.path(), all)
}

// Find returns an error that matches fs.ErrNotExist for any other message.
func (b Book) Find(chat int64, message int) (Notice, error) {
	all, err := keyedfile.Read[Notice](b.path())
	// claudebox files a notice under the message's id alone.
	for _, name := range []string{key(chat, message), strconv.Itoa(message)} {
		if notice, ok := all[name]; ok && notice.ChatID == chat {
			return notice, nil
		}
	}
	return Notice{}, cmp.Or(err, fs.ErrNotExist)
}
