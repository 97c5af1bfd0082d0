// Package faketelegram is a Bot API server for tests. It enforces Telegram's
// documented limits, and a call that breaks one fails the test.
package faketelegram

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"
)

// The one bot that the server knows.
const (
	Token   = "4242:made-up_token"
	BotID   = 4242
	BotName = "agentbox_test_bot"
)

const patience = 5 * time.Minute

// Sent is a message from the bot.
type Sent struct {
	// Method is the call that made it, such as sendMessage or editMessageText.
	Method    string
	ID, Topic int
	Chat      int64
	// Text is what the reader sees. HTML is its source, unless it came plain.
	Text, HTML string
	// Previewed says that Telegram would fetch the links in it.
	Previewed bool
	Buttons   []models.InlineKeyboardButton
	FileName  string
	Content   []byte
}

// Message is the message as a reply would quote it.
func (s Sent) Message() *models.Message {
	return &models.Message{ID: s.ID, Date: 1, Chat: models.Chat{ID: s.Chat}, From: &models.User{ID: BotID, IsBot: true}, Text: s.Text}
}

// Fault is a way for one call to fail.
type Fault int

// Throttle asks for a pause of one second, and checks that it is kept.
const (
	Throttle Fault = iota + 1
	HangUp
	Refuse
)

// Server is Telegram, as one bot sees it.
type Server struct {
	URL string
	t   testing.TB

	mu sync.Mutex
	// changed is closed, and replaced, whenever the state changes.
	changed    chan struct{}
	updates    []models.Update
	lastUpdate int64
	lastID     map[int64]int
	unread     []Sent
	files      map[string][]byte
	calls      map[string]int
	faults     map[string][]Fault
	notBefore  map[string]time.Time
}

// New listens on loopback until the test ends.
func New(t testing.TB) *Server {
	s := &Server{
		t: t, changed: make(chan struct{}), lastID: map[int64]int{}, files: map[string][]byte{},
		calls: map[string]int{}, faults: map[string][]Fault{}, notBefore: map[string]time.Time{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{bot}/{method}", s.serveCall)
	mux.HandleFunc("GET /file/bot"+Token+"/{id}", s.serveFile)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

func (s *Server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

// until reports whether holds, which runs under the lock, came true before stop.
func (s *Server) until(stop <-chan struct{}, limit time.Duration, holds func() bool) bool {
	for timeout := time.After(limit); ; {
		s.mu.Lock()
		done, changed := holds(), s.changed
		s.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-stop:
			return false
		case <-timeout:
			return false
		}
	}
}

// Push queues an update for the bot. A message gets its id here.
func (s *Server) Push(update models.Update) {
	s.change(func() {
		if m := update.Message; m != nil {
			s.lastID[m.Chat.ID]++
			m.ID, m.Date = s.lastID[m.Chat.ID], 1
		}
		s.lastUpdate++
		update.ID = s.lastUpdate
		s.updates = append(s.updates, update)
	})
}

// Post is Push for a message from a user.
func (s *Server) Post(chat, user int64, message models.Message) {
	message.Chat.ID, message.From = chat, &models.User{ID: user}
	s.Push(models.Update{Message: &message})
}

// Store keeps a user's file, and returns its id.
func (s *Server) Store(content string) (id string) {
	s.change(func() {
		id = fmt.Sprint("file", len(s.files))
		s.files[id] = []byte(content)
	})
	return id
}

// Fail makes the next calls of a method fail, in order.
func (s *Server) Fail(method string, faults ...Fault) {
	s.change(func() { s.faults[method] = append(s.faults[method], faults...) })
}

// Await waits for the bot's first call of a method.
func (s *Server) Await(method string) {
	s.t.Helper()
	if !s.until(nil, patience, func() bool { return s.calls[method] > 0 }) {
		s.t.Fatalf("the bot never called %s", method)
	}
}

// Next waits for the oldest unread message in a chat.
func (s *Server) Next(chat int64) (next Sent) {
	s.t.Helper()
	if !s.until(nil, patience, func() bool {
		i := slices.IndexFunc(s.unread, func(sent Sent) bool { return sent.Chat == chat })
		if i >= 0 {
			next = s.unread[i]
			s.unread = slices.Delete(s.unread, i, i+1)
		}
		return i >= 0
	}) {
		s.t.Fatalf("the bot sent nothing to chat %d", chat)
	}
	return next
}

// Unread returns the messages that Next has not.
func (s *Server) Unread() []Sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.unread)
}
