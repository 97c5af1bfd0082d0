package faketelegram

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot/models"
)

const (
	maxUploadBytes     = 50_000_000
	maxPhotoBytes      = 10_000_000
	maxButtonDataBytes = 64
)

func answer[T any](w http.ResponseWriter, result T) {
	_ = json.NewEncoder(w).Encode(struct {
		OK     bool `json:"ok"`
		Result T    `json:"result"`
	}{true, result})
}

func refuse(w http.ResponseWriter, code int, description string) {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"ok":false,"error_code":%d,"description":%q,"parameters":{"retry_after":1}}`, code, description)
}

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("bot") != "bot"+Token {
		refuse(w, http.StatusUnauthorized, "Unauthorized")
		return
	}
	_ = r.ParseMultipartForm(2 * maxUploadBytes) // Some calls have no body.
	_, _ = io.Copy(io.Discard, r.Body)           // Only then is a hang-up noticed.
	method := r.PathValue("method")
	switch s.takeFault(method) {
	case Throttle:
		refuse(w, http.StatusTooManyRequests, "Too Many Requests: retry after 1")
	case HangUp:
		panic(http.ErrAbortHandler)
	case Refuse:
		refuse(w, http.StatusBadRequest, "Bad Request: refused")
	default:
		if err := s.call(w, r, method); err != nil {
			s.t.Errorf("Telegram refuses this %s: %v\n%.500s", method, err, r.FormValue("text"))
			refuse(w, http.StatusBadRequest, "Bad Request: "+err.Error())
		}
	}
}

func (s *Server) takeFault(method string) (fault Fault) {
	s.change(func() {
		s.calls[method]++
		if time.Now().Before(s.notBefore[method]) {
			s.t.Errorf("%s was called again before retry_after had passed", method)
		}
		if faults := s.faults[method]; len(faults) > 0 {
			fault, s.faults[method] = faults[0], faults[1:]
		}
		if fault == Throttle {
			s.notBefore[method] = time.Now().Add(time.Second)
		}
	})
	return fault
}

func (s *Server) call(w http.ResponseWriter, r *http.Request, method string) error {
	switch method {
	case "getMe":
		answer(w, models.User{ID: BotID, IsBot: true, Username: BotName})
	case "deleteWebhook":
		if r.FormValue("drop_pending_updates") == "true" {
			s.change(func() { s.updates = nil })
		}
		answer(w, true)
	case "sendChatAction", "answerCallbackQuery":
		answer(w, true)
	case "getUpdates":
		answer(w, s.poll(r))
	case "getFile":
		answer(w, models.File{FileID: r.FormValue("file_id"), FilePath: r.FormValue("file_id")})
	case "sendMessage", "editMessageText":
		return s.receive(w, r, method, readText)
	case "sendDocument", "sendPhoto", "sendVideo":
		return s.receive(w, r, method, readFile)
	default:
		return errors.New("method not found")
	}
	return nil
}

// poll forgets the updates that the offset confirms, and waits for others.
func (s *Server) poll(r *http.Request) []models.Update {
	offset, _ := strconv.ParseInt(r.FormValue("offset"), 10, 64)
	seconds, _ := strconv.Atoi(r.FormValue("timeout"))
	updates := []models.Update{}
	s.until(r.Context().Done(), time.Duration(seconds)*time.Second, func() bool {
		s.updates = slices.DeleteFunc(s.updates, func(u models.Update) bool { return u.ID < offset })
		updates = append(updates, s.updates...)
		return len(updates) > 0
	})
	return updates
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request, method string, read func(*http.Request, *Sent) error) (err error) {
	sent := Sent{Method: method}
	if sent.Chat, err = strconv.ParseInt(r.FormValue("chat_id"), 10, 64); err != nil {
		return errors.New("chat not found")
	}
	sent.ID, _ = strconv.Atoi(r.FormValue("message_id"))
	sent.Topic, _ = strconv.Atoi(r.FormValue("message_thread_id"))
	if err := read(r, &sent); err != nil {
		return err
	}
	s.change(func() {
		if sent.ID == 0 {
			s.lastID[sent.Chat]++
			sent.ID = s.lastID[sent.Chat]
		}
		s.unread = append(s.unread, sent)
	})
	answer(w, sent.Message())
	return nil
}

func readText(r *http.Request, sent *Sent) (err error) {
	isHTML := r.FormValue("parse_mode") == "HTML"
	if sent.Text, err = Render(r.FormValue("text"), isHTML); err != nil {
		return err
	}
	if isHTML {
		sent.HTML = r.FormValue("text")
	}
	sent.Previewed = !strings.Contains(r.FormValue("link_preview_options"), `"is_disabled":true`)
	var keyboard models.InlineKeyboardMarkup
	if markup := r.FormValue("reply_markup"); markup != "" {
		err = json.Unmarshal([]byte(markup), &keyboard)
	}
	sent.Buttons = slices.Concat(keyboard.InlineKeyboard...)
	for _, button := range sent.Buttons {
		if button.Text == "" || button.CallbackData == "" || len(button.CallbackData) > maxButtonDataBytes {
			return errors.New("BUTTON_DATA_INVALID")
		}
	}
	return err
}

func readFile(r *http.Request, sent *Sent) error {
	file, header, err := r.FormFile(strings.ToLower(strings.TrimPrefix(sent.Method, "send")))
	if err != nil {
		return err
	}
	defer file.Close()
	if header.Size == 0 || header.Size > maxUploadBytes || (sent.Method == "sendPhoto" && header.Size > maxPhotoBytes) {
		return fmt.Errorf("a file of %d bytes cannot be sent", header.Size)
	}
	sent.FileName = header.Filename
	sent.Content, err = io.ReadAll(file)
	return err
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	content, ok := s.files[r.PathValue("id")]
	s.mu.Unlock()
	if !ok {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(content)
}
