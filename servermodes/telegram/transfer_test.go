package telegram_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-telegram/bot/models"

	"agentbox/internal/faketelegram"
	"agentbox/internal/standin"
)

func TestEveryKindOfUploadIsSaved(t *testing.T) {
	f := start(t, ownerOnly)
	id := f.Store("content")
	for name, message := range map[string]models.Message{
		"notes.txt":   {Document: &models.Document{FileID: id, FileName: "../../notes.txt"}},
		"file_u":      {Document: &models.Document{FileID: id, FileUniqueID: "u", FileName: ".git"}},
		"photo_u.jpg": {Photo: []models.PhotoSize{{FileID: id, FileUniqueID: "u", Width: 9, Height: 9}, {FileID: f.Store("small"), Width: 1, Height: 1}}},
		"video_u.mp4": {Video: &models.Video{FileID: id, FileUniqueID: "u"}},
		"voice_u.ogg": {Voice: &models.Voice{FileID: id, FileUniqueID: "u"}},
	} {
		f.Post(owner, owner, message)
		f.want(owner, "saved "+name)
		f.wantFile("chat_123/"+name, "content")
	}
	f.Post(owner, owner, models.Message{Document: &models.Document{FileID: id, FileName: "a.csv"}, Caption: "sum it"})
	f.want(owner, "echo: I have saved the file a.csv in your working folder.\n\nsum it")
	f.Post(owner, owner, models.Message{Document: &models.Document{FileID: id, FileName: "big", FileSize: 21 << 20}})
	wantParts(t, f.Next(owner).Text, "file too large", "20 MB")
}

func TestAnUploadReplacesNothingAndFollowsNoLink(t *testing.T) {
	f := start(t, ownerOnly)
	f.write(f.path("chat_123/a.txt"), "old")
	f.write(f.path("target"), "old")
	if err := os.Symlink("../target", f.path("chat_123/a-2.txt")); err != nil {
		t.Fatal(err)
	}
	f.Post(owner, owner, models.Message{Document: &models.Document{FileID: f.Store("new"), FileName: "a.txt"}})
	f.want(owner, "saved a-3.txt")
	f.wantFile("chat_123/a.txt", "old")
	f.wantFile("target", "old")
}

func TestFilesGoBeforeTheAnswer(t *testing.T) {
	f := start(t, ownerOnly, standin.Reply{
		Shell: "for f in a.png b.mp4 '[id].ts' bad.jpg; do echo $f > $f; done",
		Text:  "Here [SEND_FILE: bad.jpg][SEND_FILE: a.png][SEND_FILE:b.mp4] [SEND_FILE: [id].ts] [SEND_FILE: gone]",
	})
	f.Fail("sendPhoto", faketelegram.Refuse)
	f.say(owner, "send them")
	for _, want := range []string{"sendDocument bad.jpg", "sendPhoto a.png", "sendVideo b.mp4", "sendDocument [id].ts"} {
		if sent := f.Next(owner); sent.Method+" "+sent.FileName != want || string(sent.Content) != sent.FileName+"\n" {
			t.Errorf("got %+v, want %s", sent, want)
		}
	}
	f.want(owner, "not found: gone")
	f.want(owner, "Here")
}

func TestOnlyTheChatsOwnFilesAreSent(t *testing.T) {
	f := start(t, ownerOnly)
	other := f.path("chat_9/private")
	f.write(other, "private")
	f.write(f.path("chat_123/empty"), "")
	f.write(f.path("chat_123/huge"), "")
	f.write(f.path("chat_123/sub/large.png"), strings.Repeat("x", 10_000_001))
	if err := errors.Join(os.Symlink(other, f.path("chat_123/link")), os.Truncate(f.path("chat_123/huge"), 50_000_001)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"../chat_9/private", other, "link"} {
		f.talk("/fetch "+path, "path outside workspace")
		f.talk("[SEND_FILE: "+path+"]", "path outside workspace")
		f.want(owner, "echo:")
	}
	f.talk("/fetch", "usage: /fetch <path>")
	f.talk("/fetch gone", "not found: gone")
	f.talk("/fetch empty", "file is empty: empty")
	f.talk("/fetch huge", "file too large (50000001 bytes): huge")
	f.say(owner, "/fetch "+filepath.Join("sub", "large.png"))
	if sent := f.Next(owner); sent.Method != "sendDocument" || sent.FileName != "large.png" {
		t.Errorf("got %s %s", sent.Method, sent.FileName)
	}
}
