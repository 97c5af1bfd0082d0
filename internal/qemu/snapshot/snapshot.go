// Package snapshot keeps the memory of guests that have finished the first
// phase of the boot, and so hold no name, key or mounted disk.
package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentbox/internal/statefile"

	"github.com/google/renameio/v2"
)

// kept is how many snapshots the cache holds. Each takes some hundred MiB.
const kept = 3

const extension = ".snapshot"

// ErrDamaged says that a snapshot does not match its checksum.
var ErrDamaged = errors.New("the snapshot is damaged")

// File is one snapshot: QEMU's migration stream, then that stream's CRC-32.
type File string

// In returns the snapshot for a key, which names all that it depends on.
func In(dir, key string) File { return File(filepath.Join(dir, key+extension)) }

// Ensure calls save to fill the file, unless it exists or another process is making it.
func (f File) Ensure(ctx context.Context, save func(io.Writer) error) error {
	now := time.Now()
	if os.Chtimes(string(f), now, now) == nil {
		return nil
	}
	dir := filepath.Dir(string(f))
	unlock, err := statefile.Lock(ctx, filepath.Join(dir, "lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(string(f)); err == nil {
		return nil
	}
	if err := makeRoom(dir); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(string(f), renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	sum := crc32.NewIEEE()
	if err := save(io.MultiWriter(pending, sum)); err != nil {
		return err
	}
	if err := binary.Write(pending, binary.BigEndian, sum.Sum32()); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// makeRoom deletes what killed processes left, and the snapshots used longest ago.
func makeRoom(dir string) error {
	entries, err := os.ReadDir(dir)
	var snapshots []os.FileInfo
	for _, entry := range entries {
		info, gone := entry.Info()
		switch {
		case gone != nil || entry.Name() == "lock":
		case filepath.Ext(entry.Name()) == extension:
			snapshots = append(snapshots, info)
		default:
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	slices.SortFunc(snapshots, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range snapshots[min(kept-1, len(snapshots)):] {
		err = errors.Join(err, os.Remove(filepath.Join(dir, info.Name())))
	}
	return err
}

// Send writes the stream. It holds the end back until the checksum has
// passed, so QEMU never runs a damaged guest.
func (f File) Send(to io.Writer) error {
	file, err := os.Open(string(f))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// The devices' state, without which QEMU cannot start the guest, lies within this.
	const heldBack = 1 << 20
	sum := crc32.NewIEEE()
	head := io.LimitReader(file, info.Size()-heldBack)
	if _, err := io.CopyBuffer(io.MultiWriter(to, sum), head, make([]byte, 256<<10)); err != nil {
		return fmt.Errorf("send the snapshot: %w", err)
	}
	tail, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	end := len(tail) - crc32.Size
	if end < 0 || crc32.Update(sum.Sum32(), crc32.IEEETable, tail[:end]) != binary.BigEndian.Uint32(tail[end:]) {
		return ErrDamaged
	}
	_, err = to.Write(tail[:end])
	return err
}

// Discard deletes the snapshot, so that the next boot makes it anew.
func (f File) Discard() { _ = os.Remove(string(f)) }
