package telegram

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-telegram/bot/models"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/keyedfile"
	"agentbox/servermodes/internal/task"
)

// The settings that a chat can override. Each is a command too.
const (
	keyModel              = "model"
	keyEffort             = "effort"
	keySystemPrompt       = "system_prompt"
	keyAppendSystemPrompt = "append_system_prompt"
)

const (
	resetButton        = "__reset__"
	maxButtonDataBytes = 64
)

// overrides are one chat's, by key.
type overrides map[string]string

func isReset(value string) bool {
	return slices.Contains([]string{"reset", "default", "clear", "none", resetButton}, strings.ToLower(value))
}

func (b *Bot) overridesOf(chat int64) overrides {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.overrides[strconv.FormatInt(chat, 10)]
}

// settings are the defaults, then the chat's own, then its overrides.
func (b *Bot) settings(chat int64) chatSettings {
	s, set := b.currentFile().settings(chat), b.overridesOf(chat)
	s.Model = cmp.Or(set[keyModel], s.Model)
	s.SystemPrompt = cmp.Or(set[keySystemPrompt], s.SystemPrompt)
	s.AppendSystemPrompt = cmp.Or(set[keyAppendSystemPrompt], s.AppendSystemPrompt)
	if set[keyEffort] != "" {
		s.Effort, s.Thinking = set[keyEffort], ""
	}
	return s
}

// override stores a value, or removes it if that is empty. It returns done, or
// why nothing has changed.
func (b *Bot) override(chat int64, key, value, done string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	id, all, set := strconv.FormatInt(chat, 10), maps.Clone(b.overrides), overrides{}
	maps.Copy(set, all[id])
	set[key], all[id] = value, set
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	if len(set) == 0 {
		delete(all, id)
	}
	if err := keyedfile.Write(b.config.OverridesFile, all); err != nil {
		return fmt.Sprintf("error: %v", err)
	}
	b.overrides = all
	return done
}

// choices is nil where any name will do: Codex has no lasting aliases.
func (b *Bot) choices(chat int64, key string) []string {
	agent := b.agentOf(b.settings(chat))
	switch {
	case key == keyEffort && b.config.Efforts != nil:
		return b.config.Efforts
	case key == keyEffort:
		return []string{"off", "low", "medium", "high", "xhigh", "max"}
	case b.config.Models != nil && agent == b.engine.Agent():
		return b.config.Models
	case agent == servermodes.Claude:
		return []string{"haiku", "sonnet", "opus", "opusplan"}
	}
	return nil
}

func (b *Bot) choose(chat int64, key, value string) string {
	if isReset(value) {
		return b.override(chat, key, "", key+" override cleared")
	}
	choices := b.choices(chat, key)
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		value = choices[i]
	} else if choices != nil || !task.IsModelName(value) {
		return fmt.Sprintf("unknown %s '%s' (allowed: [%s])", key, value, cmp.Or(strings.Join(choices, ", "), "any one word"))
	}
	return b.override(chat, key, value, key+": "+value)
}

func (b *Bot) offerChoices(ctx context.Context, chat botapi.Chat, key string) {
	var buttons []models.InlineKeyboardButton
	for _, choice := range b.choices(chat.ID, key) {
		button := models.InlineKeyboardButton{Text: choice, CallbackData: key + ":" + choice}
		if choice == b.overridesOf(chat.ID)[key] {
			button.Text = "✓ " + choice
		}
		if len(button.CallbackData) <= maxButtonDataBytes {
			buttons = append(buttons, button)
		}
	}
	buttons = append(buttons, models.InlineKeyboardButton{Text: "reset", CallbackData: key + ":" + resetButton})
	b.logUndelivered(chat.ID, b.client.Ask(ctx, chat, fmt.Sprintf("Choose the %s, or send /%[1]s NAME", key), buttons))
}

func (b *Bot) onButton(ctx context.Context, press *models.CallbackQuery) {
	chat := press.Message.Message.Chat.ID
	key, value, _ := strings.Cut(press.Data, ":")
	if b.currentFile().admits(chat, press.From.ID) && (key == keyModel || key == keyEffort) {
		b.logUndelivered(chat, b.client.Settle(ctx, press, b.choose(chat, key, value)))
	}
}

func (b *Bot) promptCommand(chat int64, key, text string) string {
	switch {
	case text == "":
		s := b.settings(chat)
		current := s.SystemPrompt
		if key == keyAppendSystemPrompt {
			current = s.AppendSystemPrompt
		}
		return key + ": " + cmp.Or(current, "(not set)")
	case isReset(text):
		return b.override(chat, key, "", key+" override cleared")
	}
	return b.override(chat, key, text, fmt.Sprintf("%s override saved (%d chars)", key, utf8.RuneCountInString(text)))
}
