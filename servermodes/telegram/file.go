package telegram

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"agentbox/servermodes/internal/task"
	"agentbox/servermodes/internal/yamlfile"
)

// chatSettings are what telegram.yml says of one chat, or of all.
type chatSettings struct {
	task.Settings
	fresh bool
	// users is empty where everyone in the chat may use the bot.
	users []int64
}

// file is a telegram.yml.
type file struct {
	allowed  []int64
	defaults chatSettings
	chats    map[int64]chatSettings
}

// CheckFile reports every problem in a telegram.yml, each with its line.
func CheckFile(path string) error {
	_, err := readFile(path)
	return err
}

func readFile(path string) (file, error) {
	f := file{chats: map[int64]chatSettings{}}
	err := yamlfile.Read(path, func(top yamlfile.Value) {
		var chats []yamlfile.Entry
		top.Mapping(yamlfile.Fields{
			"allowed_chats": func(v yamlfile.Value) { f.allowed = readIDs(v) },
			"default":       f.defaults.read,
			"chats":         func(v yamlfile.Value) { chats = v.Entries() },
		})
		for _, chat := range chats {
			settings := f.defaults
			settings.read(chat.Value)
			f.chats[chat.Key.Int("123456789")] = settings
		}
	})
	if err != nil {
		return file{}, fmt.Errorf("invalid telegram file: %w", err)
	}
	return f, nil
}

// loadFile admits onlyChat, if that is set, when there is no file.
func loadFile(path string, onlyChat int64) (file, error) {
	f, err := readFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if onlyChat != 0 {
		f.allowed = []int64{onlyChat}
	}
	return f, nil
}

func (s *chatSettings) read(mapping yamlfile.Value) {
	s.Read(mapping, yamlfile.Fields{
		"continue":      func(v yamlfile.Value) { s.fresh = !v.Bool() },
		"allowed_users": func(v yamlfile.Value) { s.users = readIDs(v) },
		"branch": func(v yamlfile.Value) {
			s.Branch = v.Word()
			task.CheckBranch(v, s.Branch)
		},
	})
}

func readIDs(list yamlfile.Value) (ids []int64) {
	for _, item := range list.Items() {
		ids = append(ids, item.Int("123456789, with a minus for a group"))
	}
	return ids
}

func (f file) settings(chat int64) chatSettings {
	if settings, ok := f.chats[chat]; ok {
		return settings
	}
	return f.defaults
}

func (f file) admits(chat, user int64) bool {
	users := f.settings(chat).users
	return slices.Contains(f.allowed, chat) && (len(users) == 0 || slices.Contains(users, user))
}
