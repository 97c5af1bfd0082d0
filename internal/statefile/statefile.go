// Package statefile stores versioned JSON records atomically, under locks.
package statefile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Read decodes the record at path. Its "version" field must be between 1 and
// newest. A missing file gives an error that matches fs.ErrNotExist.
func Read[T any](path string, newest int) (T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		var none T
		return none, err
	}
	return Decode[T](path, data, newest)
}

// ReadOr is Read, but gives the empty record for a missing file.
func ReadOr[T any](path string, newest int, empty T) (T, error) {
	record, err := Read[T](path, newest)
	if errors.Is(err, fs.ErrNotExist) {
		return empty, nil
	}
	return record, err
}

// Decode is Read for a file that has been read already.
func Decode[T any](path string, data []byte, newest int) (T, error) {
	var record T
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return record, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if header.Version > newest {
		return record, fmt.Errorf("%s has format version %d, and this agentbox reads up to %d; install a newer agentbox", path, header.Version, newest)
	}
	if header.Version < 1 {
		return record, fmt.Errorf("%s is damaged: it has no format version", path)
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return record, nil
}

// Write replaces the file at path, which only its owner may read. A crash
// leaves either the old record or the new one.
func Write[T any](path string, record T) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(dir)); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// Lock waits for the lock file at path. If another process holds it, waiting
// is called once, unless it is nil. The lock ends with unlock or the process.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err == nil && !held {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}
