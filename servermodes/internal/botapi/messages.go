package botapi

import (
	"context"
	"errors"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"agentbox/servermodes/internal/markup"
)

const (
	// maxMessages is the most that one text becomes. A longer one goes as a file.
	maxMessages    = 10
	typingInterval = 4 * time.Second
)

// Chat is where a message goes. Topic is zero outside a forum.
type Chat struct {
	ID    int64
	Topic int
}

// Send delivers text in as many messages as it takes, and returns the ids of
// those that arrived.
func (c *Client) Send(ctx context.Context, chat Chat, text markup.Text) (ids []int, err error) {
	parts := text.Split()
	tooLong := len(parts) > maxMessages
	if tooLong {
		parts = parts[:1]
	}
	for _, part := range parts {
		id, err := c.sendMessage(ctx, chat, bot.SendMessageParams{Text: part.HTML(), ParseMode: models.ParseModeHTML})
		if errors.Is(err, bot.ErrorBadRequest) {
			id, err = c.sendMessage(ctx, chat, bot.SendMessageParams{Text: part.String()})
		}
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	if tooLong {
		whole := []byte(text.String())
		id, err := c.SendFile(ctx, chat, "answer.txt", whole[:min(len(whole), MaxSendBytes)])
		if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (c *Client) sendMessage(ctx context.Context, chat Chat, params bot.SendMessageParams) (id int, err error) {
	params.ChatID, params.MessageThreadID = chat.ID, chat.Topic
	// A preview would have Telegram fetch any address that the agent writes.
	params.LinkPreviewOptions = &models.LinkPreviewOptions{IsDisabled: bot.True()}
	err = c.retry(ctx, func() error {
		sent, err := c.api.SendMessage(ctx, &params)
		if err == nil {
			id = sent.ID
		}
		return err
	})
	return id, err
}

// Ask sends a question with a row for each button.
func (c *Client) Ask(ctx context.Context, chat Chat, question string, buttons []models.InlineKeyboardButton) error {
	var keyboard models.InlineKeyboardMarkup
	for _, button := range buttons {
		keyboard.InlineKeyboard = append(keyboard.InlineKeyboard, []models.InlineKeyboardButton{button})
	}
	_, err := c.sendMessage(ctx, chat, bot.SendMessageParams{Text: question, ReplyMarkup: keyboard})
	return err
}

// Settle acknowledges a button, and replaces its question with the outcome.
func (c *Client) Settle(ctx context.Context, press *models.CallbackQuery, outcome string) error {
	// This only stops the button's spinner, and is refused for an old press.
	_, _ = c.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: press.ID})
	question := press.Message.Message
	return c.retry(ctx, func() error {
		_, err := c.api.EditMessageText(ctx, &bot.EditMessageTextParams{ChatID: question.Chat.ID, MessageID: question.ID, Text: outcome})
		return err
	})
}

// ShowTyping keeps the bot typing in a chat until ctx ends.
func (c *Client) ShowTyping(ctx context.Context, chat Chat) {
	for {
		// The next one replaces a lost one.
		_, _ = c.api.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: chat.ID, MessageThreadID: chat.Topic, Action: models.ChatActionTyping})
		select {
		case <-time.After(typingInterval):
		case <-ctx.Done():
			return
		}
	}
}
