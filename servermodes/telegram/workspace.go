package telegram

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/servermodes/internal/files"
)

// folderOf is a chat's workspace, relative to the root or to its branch's work tree.
func (b *Bot) folderOf(chat int64, s chatSettings) string {
	if s.Workspace != "" {
		return s.Workspace
	}
	if s.Branch != "" {
		return "."
	}
	// claudebox drops a group's minus. Such a folder stays the group's, unless
	// the user with that id could own it.
	if chat < 0 && !slices.Contains(b.currentFile().allowed, -chat) {
		unsigned := fmt.Sprintf("chat_%d", -chat)
		if b.exists(unsigned) && !b.exists(filepath.Join(unsigned, ".gitignore")) {
			return unsigned
		}
	}
	return fmt.Sprintf("chat_%d", chat)
}

func (b *Bot) exists(path string) bool {
	_, err := os.Lstat(filepath.Join(b.engine.Root(), path))
	return err == nil
}

// prepare makes a chat's workspace, and its branch, if they are missing.
func (b *Bot) prepare(ctx context.Context, chat int64, s chatSettings) (files.Root, error) {
	request := s.Request("")
	request.Workspace = b.folderOf(chat, s)
	var err error
	if request.Base, err = s.StartPoint(ctx, b.engine.Root()); err != nil {
		return files.Root{}, err
	}
	madeForChat := s.Workspace == "" && s.Branch == "" && !b.exists(request.Workspace)
	var root files.Root
	if root.Dir, err = b.engine.MakeWorkspace(ctx, request); err == nil && madeForChat {
		_, err = root.Write(".gitignore", strings.NewReader("*\n"))
	}
	return root, err
}
