package botapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"
)

// Telegram's limits on a bot's files.
const (
	MaxSendBytes     = 50_000_000
	MaxDownloadBytes = 20 << 20
	maxPhotoBytes    = 10_000_000
)

// SendFile sends a photo or a video as such. Anything else, and media that
// Telegram refuses, goes as a document.
func (c *Client) SendFile(ctx context.Context, chat Chat, name string, content []byte) (id int, err error) {
	send := func(call func(models.InputFile) (*models.Message, error)) error {
		return c.retry(ctx, func() error {
			sent, err := call(&models.InputFileUpload{Filename: name, Data: bytes.NewReader(content)})
			if err == nil {
				id = sent.ID
			}
			return err
		})
	}
	err = bot.ErrorBadRequest
	switch strings.ToLower(filepath.Ext(name)) {
	case ".jpg", ".jpeg", ".png", ".webp":
		if len(content) <= maxPhotoBytes {
			err = send(func(file models.InputFile) (*models.Message, error) {
				return c.api.SendPhoto(ctx, &bot.SendPhotoParams{ChatID: chat.ID, MessageThreadID: chat.Topic, Photo: file})
			})
		}
	case ".mp4", ".mov", ".webm":
		err = send(func(file models.InputFile) (*models.Message, error) {
			return c.api.SendVideo(ctx, &bot.SendVideoParams{ChatID: chat.ID, MessageThreadID: chat.Topic, Video: file})
		})
	}
	if errors.Is(err, bot.ErrorBadRequest) {
		err = send(func(file models.InputFile) (*models.Message, error) {
			return c.api.SendDocument(ctx, &bot.SendDocumentParams{ChatID: chat.ID, MessageThreadID: chat.Topic, Document: file})
		})
	}
	return id, err
}

// Download returns a file that a user has sent.
func (c *Client) Download(ctx context.Context, fileID string) (content []byte, err error) {
	err = c.retry(ctx, func() error {
		file, err := c.api.GetFile(ctx, &bot.GetFileParams{FileID: fileID})
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api.FileDownloadLink(file), nil)
		if err != nil {
			return err
		}
		response, err := timedClient{}.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotFound {
			return bot.ErrorNotFound
		}
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the download failed: %s", response.Status)
		}
		content, err = io.ReadAll(io.LimitReader(response.Body, MaxDownloadBytes+1))
		if len(content) > MaxDownloadBytes {
			return fmt.Errorf("%w, file is too big", bot.ErrorBadRequest)
		}
		return err
	})
	return content, err
}
