package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"agentbox/internal/statefile"
)

const (
	recordName = "job.json"
	logName    = "log"
	// controlName is a named pipe. It has a reader for exactly as long as the job
	// lives, and a byte written to it asks the job to stop.
	controlName = "control"
	keptRuns    = 50
	pollEvery   = 100 * time.Millisecond
)

// Store is a guest's jobs, a folder each.
type Store struct{ Dir string }

type record struct {
	Version int `json:"version"`
	Job
}

// Handle is a job as its own process sees it.
type Handle struct {
	Job
	// Dir is the job's own folder.
	Dir     string
	control *os.File
}

// Begin registers this process as a job, under a new id if it has none. Stop is
// called when another process asks for it.
func (s Store) Begin(job Job, stop func()) (*Handle, error) {
	if job.ID == "" {
		var id [4]byte
		_, _ = rand.Read(id[:]) // It never fails.
		job.ID = fmt.Sprintf("%x", id)
		s.dropOldRuns()
	}
	if s.isAlive(job.ID) {
		return nil, fmt.Errorf("the %s is running already", job.ID)
	}
	job.State, job.Started = Running, time.Now()
	h := &Handle{Job: job, Dir: filepath.Join(s.Dir, job.ID)}
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return nil, err
	}
	control := filepath.Join(h.Dir, controlName)
	if err := syscall.Mkfifo(control, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make %s: %w", control, err)
	}
	var err error
	if h.control, err = os.OpenFile(control, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	go func() {
		if _, err := h.control.Read(make([]byte, 1)); err == nil {
			stop()
		}
	}()
	return h, h.Save()
}

// LogFile is where Follow looks.
func (h *Handle) LogFile() string { return filepath.Join(h.Dir, logName) }

// Save records a change to the Job.
func (h *Handle) Save() error {
	return statefile.Write(filepath.Join(h.Dir, recordName), record{Version, h.Job})
}

// End records the outcome of a detached job. Any other has told its caller, and is dropped.
func (h *Handle) End(exitCode int) error {
	defer h.control.Close()
	if !h.Detached {
		return os.RemoveAll(h.Dir)
	}
	h.State, h.Ended, h.ExitCode = Ended, time.Now(), exitCode
	return h.Save()
}

func (s Store) openControl(id string) (*os.File, error) {
	return os.OpenFile(filepath.Join(s.Dir, id, controlName), os.O_WRONLY|syscall.O_NONBLOCK, 0)
}

func (s Store) isAlive(id string) bool {
	control, err := s.openControl(id)
	return err == nil && control.Close() == nil
}

// List returns the jobs, oldest first.
func (s Store) List() ([]Job, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	found := []Job{}
	for _, entry := range entries {
		// In this order, a job that ends meanwhile is not taken for an interrupted one.
		alive := s.isAlive(entry.Name())
		r, err := statefile.Read[record](filepath.Join(s.Dir, entry.Name(), recordName), Version)
		if err != nil {
			continue
		}
		if r.ID = entry.Name(); r.State == Running && !alive {
			r.State = Interrupted
		}
		found = append(found, r.Job)
	}
	slices.SortFunc(found, func(a, b Job) int { return a.Started.Compare(b.Started) })
	return found, err
}

// dropOldRuns only saves space, so it lets a failure pass.
func (s Store) dropOldRuns() {
	over, _ := s.List()
	over = slices.DeleteFunc(over, func(job Job) bool { return job.State == Running || job.ID == ServerID })
	for i, job := range over {
		if !job.Detached || i < len(over)-keptRuns {
			_ = os.RemoveAll(filepath.Join(s.Dir, job.ID))
		}
	}
}

// Stop asks a job to end, and waits until it has. It is safe to repeat.
func (s Store) Stop(ctx context.Context, id string) error {
	control, err := s.openControl(id)
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, _ = control.Write([]byte{0}) // It fails only if the job has just ended.
	err = control.Close()
	for err == nil && s.isAlive(id) {
		err = pause(ctx)
	}
	return err
}

// Follow copies a job's log until the job has ended.
func (s Store) Follow(ctx context.Context, id string, w io.Writer) error {
	path := filepath.Join(s.Dir, id, logName)
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { log.Close() }()
	for err == nil {
		alive, rotated := s.isAlive(id), isReplaced(log, path)
		if _, err := io.Copy(w, log); err != nil {
			return err
		}
		switch {
		case rotated:
			log.Close()
			log, err = os.Open(path)
		case !alive:
			return nil
		default:
			err = pause(ctx)
		}
	}
	return err
}

func isReplaced(file *os.File, path string) bool {
	held, heldErr := file.Stat()
	named, namedErr := os.Stat(path)
	return heldErr == nil && namedErr == nil && !os.SameFile(held, named)
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollEvery):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
