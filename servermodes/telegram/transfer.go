package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-telegram/bot/models"

	"agentbox/servermodes/internal/botapi"
	"agentbox/servermodes/internal/files"
)

const maxNameBytes = 200

// upload is a file in a message.
type upload struct {
	kind, id, name string
	size           int64
}

func uploadIn(m *models.Message) (upload, bool) {
	switch {
	case m.Document != nil:
		return upload{"document", m.Document.FileID, plainName(m.Document.FileName, "file_"+m.Document.FileUniqueID), m.Document.FileSize}, true
	case len(m.Photo) > 0:
		largest := slices.MaxFunc(m.Photo, func(a, b models.PhotoSize) int { return cmp.Compare(a.Width*a.Height, b.Width*b.Height) })
		return upload{"photo", largest.FileID, "photo_" + largest.FileUniqueID + ".jpg", int64(largest.FileSize)}, true
	case m.Video != nil:
		return upload{"video", m.Video.FileID, plainName(m.Video.FileName, "video_"+m.Video.FileUniqueID+".mp4"), m.Video.FileSize}, true
	case m.Voice != nil:
		return upload{"voice", m.Voice.FileID, "voice_" + m.Voice.FileUniqueID + ".ogg", m.Voice.FileSize}, true
	case m.Audio != nil:
		return upload{"audio", m.Audio.FileID, plainName(m.Audio.FileName, "file_"+m.Audio.FileUniqueID), m.Audio.FileSize}, true
	}
	return upload{}, false
}

// plainName is the last part of a sender's name for a file, or else unnamed.
func plainName(name, unnamed string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	if strings.Trim(name, ". ") == "" || name == ".git" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return unnamed
	}
	return name
}

func (b *Bot) onUpload(ctx context.Context, chat botapi.Chat, message *models.Message) {
	file, ok := uploadIn(message)
	if !ok {
		return
	}
	if file.size > botapi.MaxDownloadBytes {
		b.sayf(ctx, chat, "file too large (%d bytes): %s; Telegram lets a bot download 20 MB", file.size, file.name)
		return
	}
	workspace, err := b.prepare(ctx, chat.ID, b.turnFor(message, "").chatSettings)
	if err != nil {
		b.sayf(ctx, chat, "workspace error: %v", err)
		return
	}
	content, err := b.client.Download(ctx, file.id)
	if err == nil {
		file.name, err = saveNew(workspace.Dir, file.name, content)
	}
	switch {
	case err != nil:
		b.sayf(ctx, chat, "error: %v", err)
	case strings.TrimSpace(message.Caption) == "":
		b.sayf(ctx, chat, "saved %s", file.name)
	default:
		b.startRun(ctx, chat, b.turnFor(message, fmt.Sprintf("I have saved the file %s in your working folder.\n\n%s", file.name, message.Caption)))
	}
}

// saveNew never replaces a file or follows a link: it numbers the name instead.
func saveNew(dir, wanted string, content []byte) (name string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	name, extension := wanted, filepath.Ext(wanted)
	for n := 2; ; n++ {
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(wanted, extension), n, extension)
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(content)
		if err = errors.Join(err, file.Close()); err != nil {
			return "", errors.Join(err, root.Remove(name))
		}
		return name, nil
	}
}

func (b *Bot) fetch(ctx context.Context, chat botapi.Chat, path string) {
	if path == "" {
		b.sayf(ctx, chat, "usage: /fetch <path>")
	} else if workspace, err := b.prepare(ctx, chat.ID, b.settings(chat.ID)); err != nil {
		b.sayf(ctx, chat, "workspace error: %v", err)
	} else {
		b.sendFile(ctx, chat, workspace, path)
	}
}

// sendFile sends a file from a workspace, or says why not.
func (b *Bot) sendFile(ctx context.Context, chat botapi.Chat, workspace files.Root, path string) {
	content, err := readToSend(workspace, strings.TrimPrefix(path, workspace.Dir+"/"))
	if err != nil {
		b.sayf(ctx, chat, "%v", err)
	} else if _, err := b.client.SendFile(ctx, chat, filepath.Base(path), content); err != nil {
		b.sayf(ctx, chat, "error: cannot send %s: %v", path, err)
	}
}

func readToSend(workspace files.Root, path string) ([]byte, error) {
	outside := errors.New("path outside workspace")
	if filepath.IsAbs(path) {
		return nil, outside
	}
	file, err := workspace.Open(path)
	switch {
	case errors.Is(err, files.ErrEscapes):
		return nil, outside
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("not found: %s", path)
	case err != nil:
		return nil, fmt.Errorf("%w: %s", err, path)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.Size() == 0:
		return nil, fmt.Errorf("file is empty: %s", path)
	case info.Size() > botapi.MaxSendBytes:
		return nil, fmt.Errorf("file too large (%d bytes): %s", info.Size(), path)
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}
