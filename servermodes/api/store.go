package api

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"agentbox/internal/statefile"
)

const (
	recordVersion  = 1
	keepUnread     = 6 * time.Hour
	keepRead       = time.Minute
	maxStoredRuns  = 10_000
	maxStoredBytes = 1 << 30
)

// record is an async run, in ID.json. A completed one has its reply in ID.reply.
type record struct {
	Version int `json:"version"`
	runState
	Started time.Time `json:"started"`
	// Expires is zero while it runs.
	Expires    time.Time `json:"expires,omitzero"`
	Read       bool      `json:"read"`
	ReplyBytes int       `json:"reply_bytes"`
}

// store keeps async runs across restarts.
type store struct {
	dir string
	now func() time.Time
	log *slog.Logger

	mu      sync.Mutex
	ended   *sync.Cond
	records map[string]record
}

func openStore(dir string, now func() time.Time, log *slog.Logger) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the folder for results: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &store{dir: dir, now: now, log: log, records: map[string]record{}}
	s.ended = sync.NewCond(&s.mu)
	for _, entry := range entries {
		id, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord {
			continue
		}
		found, err := statefile.Read[record](s.recordFile(id), recordVersion)
		if err != nil || found.RunID != id {
			log.Warn("a stored result is unreadable", "file", s.recordFile(id), "error", err)
			continue
		}
		s.records[id] = found
		if found.Status == running {
			found.Status, found.Error = failed, "the server stopped before the run ended"
			s.end(found.runState, nil)
		}
	}
	s.sweep()
	return s, nil
}

func (s *store) recordFile(id string) string { return filepath.Join(s.dir, id+".json") }

func (s *store) replyFile(id string) string { return filepath.Join(s.dir, id+".reply") }

// sweep drops what has expired. The caller holds the lock.
func (s *store) sweep() {
	now := s.now()
	for id, r := range s.records {
		if r.Status != running && now.After(r.Expires) {
			delete(s.records, id)
			_, _ = os.Remove(s.replyFile(id)), os.Remove(s.recordFile(id))
		}
	}
}

func (s *store) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	bytes := 0
	for _, r := range s.records {
		bytes += r.ReplyBytes
	}
	return len(s.records) >= maxStoredRuns || bytes >= maxStoredBytes
}

func (s *store) begin(state runState, started time.Time) error {
	r := record{Version: recordVersion, runState: state, Started: started}
	if err := statefile.Write(s.recordFile(r.RunID), r); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[r.RunID] = r
	return nil
}

// end stores a run's outcome. Nothing else writes the record of a running one.
func (s *store) end(state runState, reply []byte) {
	s.mu.Lock()
	r := s.records[state.RunID]
	s.mu.Unlock()

	r.runState, r.Expires, r.ReplyBytes = state, s.now().Add(keepUnread), len(reply)
	if reply != nil {
		if err := renameio.WriteFile(s.replyFile(r.RunID), reply, 0o600, renameio.WithTempDir(s.dir)); err != nil {
			r.Status, r.Error, r.ReplyBytes = failed, "cannot store the result: "+err.Error(), 0
		}
	}
	s.save(r)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[r.RunID] = r
	s.ended.Broadcast()
}

// save lets a failure pass, since the record in memory serves until a restart.
func (s *store) save(r record) {
	if err := statefile.Write(s.recordFile(r.RunID), r); err != nil {
		s.log.Error("cannot store a result", "run", r.RunID, "error", err)
	}
}

// read returns a run's state, and the reply of a completed one. The first read
// of an ended run brings its expiry forward.
func (s *store) read(id string) (runState, *os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	r, found := s.records[id]
	if !found {
		return runState{}, nil, errRunNotFound
	}
	if r.Status != running && !r.Read {
		r.Read, r.Expires = true, s.now().Add(keepRead)
		s.records[id] = r
		s.save(r)
	}
	if r.Status != completed {
		return r.runState, nil, nil
	}
	reply, err := os.Open(s.replyFile(id))
	if errors.Is(err, os.ErrNotExist) {
		err = errRunNotFound
	}
	return r.runState, reply, err
}

// awaitEnd reports whether the run is stored here.
func (s *store) awaitEnd(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	for s.records[id].Status == running {
		s.ended.Wait()
	}
	_, found := s.records[id]
	return found
}

func (s *store) unread() []record {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	var unread []record
	for _, r := range s.records {
		if !r.Read {
			unread = append(unread, r)
		}
	}
	return unread
}
