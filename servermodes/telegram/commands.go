package telegram

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentbox/servermodes/internal/botapi"
)

const help = `Send text to prompt the agent, or a file, photo, video or voice note to save it. A caption is a prompt.

/model [name] - choose the model
/effort [level] - choose the effort
/system_prompt [text] - show or replace the system prompt
/append_system_prompt [text] - show or set an addition to it
/fetch <path> - get a file from the workspace
/cancel - stop this chat's run
/status - list the busy chats
/config - show this chat's settings
/reload - read telegram.yml again

The value reset undoes any of the first four.`

// command is "/name@bot argument".
type command struct{ name, bot, argument string }

// parseCommand leaves alone a prompt that starts with a path, such as /etc/hosts.
func parseCommand(text string) (command, bool) {
	text, slashed := strings.CutPrefix(text, "/")
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	name, bot, _ := strings.Cut(text[:end], "@")
	if !slashed || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return command{}, false
	}
	return command{name: strings.ToLower(name), bot: bot, argument: strings.TrimSpace(text[end:])}, true
}

func (c command) isFor(bot string) bool { return c.bot == "" || strings.EqualFold(c.bot, bot) }

func (b *Bot) onCommand(ctx context.Context, chat botapi.Chat, c command) {
	var reply string
	switch c.name {
	case "start":
		reply = fmt.Sprintf("agentbox bot ready (agent: %s)", b.agentOf(b.settings(chat.ID)))
	case "help":
		reply = help
	case keyModel, keyEffort:
		if c.argument == "" {
			b.offerChoices(ctx, chat, c.name)
			return
		}
		reply = b.choose(chat.ID, c.name, c.argument)
	case keySystemPrompt, keyAppendSystemPrompt:
		reply = b.promptCommand(chat.ID, c.name, c.argument)
	case "fetch":
		b.handlers.Go(func() { b.fetch(ctx, chat, c.argument) })
		return
	case "cancel":
		reply = b.cancelRun(chat.ID)
	case "status":
		reply = b.status()
	case "config":
		reply = b.describe(chat.ID)
	case "reload":
		reply = b.reload()
	default:
		reply = fmt.Sprintf("unknown command /%s; see /help", c.name)
	}
	b.sayf(ctx, chat, "%s", reply)
}

func (b *Bot) status() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.working) == 0 {
		return "all clear"
	}
	lines := []string{"busy chats:"}
	for _, chat := range slices.Sorted(maps.Keys(b.working)) {
		lines = append(lines, strconv.FormatInt(chat, 10))
	}
	return strings.Join(lines, "\n")
}

func (b *Bot) describe(chat int64) string {
	s := b.settings(chat)
	values := map[string]string{
		"agent": b.agentOf(s), "base": s.Base, "branch": s.Branch, "continue": strconv.FormatBool(!s.fresh),
		keyModel: s.Model, keyEffort: s.Effort, "thinking": s.Thinking, "workspace": b.folderOf(chat, s),
		keySystemPrompt: s.SystemPrompt, keyAppendSystemPrompt: s.AppendSystemPrompt,
	}
	if len(s.users) > 0 {
		values["allowed_users"] = fmt.Sprint(s.users)
	}
	lines := []string{fmt.Sprintf("chat %d:", chat)}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] != "" {
			lines = append(lines, key+": "+strings.TrimSpace(values[key]))
		}
	}
	return strings.Join(lines, "\n")
}

func (b *Bot) agentOf(s chatSettings) string { return cmp.Or(s.Agent, b.engine.Agent()) }

func (b *Bot) reload() string {
	file, err := readFile(b.config.File)
	if err != nil {
		return fmt.Sprintf("reload failed: %v\nThe old settings stay.", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.file = file
	return "config reloaded"
}
