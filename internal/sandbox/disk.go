package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentbox/internal/activity"
)

// Usage is the host's disk space that one thing takes.
type Usage struct {
	// Kind is templates, sandbox, exports or cache. Only a sandbox has a Name.
	Kind  string `json:"kind"`
	Name  string `json:"name,omitempty"`
	Bytes int64  `json:"bytes"`
	Path  string `json:"path"`
}

// DiskUsage covers agentbox's own folders, not those of another backend's program.
func (m *Manager) DiskUsage(ctx context.Context) ([]Usage, error) {
	machines, err := entries(m.Dirs.Machines())
	if err != nil {
		return nil, err
	}
	all := []Usage{{Kind: "templates", Path: m.Dirs.Templates()}, {Kind: "exports", Path: m.Dirs.Exports()}, {Kind: "cache", Path: m.Dirs.Cache}}
	for _, machine := range machines {
		if machine.IsDir() {
			all = append(all, Usage{Kind: "sandbox", Name: machine.Name(), Path: filepath.Join(m.Dirs.Machines(), machine.Name())})
		}
	}
	for i := range all {
		if all[i].Bytes, err = allocated(ctx, all[i].Path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// FreeDisk deletes the cache, and the templates that have neither a name nor a
// sandbox. It returns the bytes freed.
func (m *Manager) FreeDisk(ctx context.Context) (int64, error) {
	unlock, err := m.lockBuilds(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	defer activity.Step(ctx, "Freeing disk space")()
	freed, failure := allocated(ctx, m.Dirs.Cache)
	failure = collect(failure, os.RemoveAll(m.Dirs.Cache))
	for _, backend := range m.Drivers {
		pruned, err := backend.PruneTemplates(ctx)
		failure = collect(failure, err)
		for _, template := range pruned {
			freed += template.Size
		}
	}
	return freed, failure
}

func entries(dir string) ([]fs.DirEntry, error) {
	found, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return found, err
}

// allocated counts blocks, since disks are sparse.
func allocated(ctx context.Context, dir string) (bytes int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		// A build in progress has folders that only its own ids can read.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil
		}
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			bytes += stat.Blocks * 512
		}
		return ctx.Err()
	})
	return bytes, err
}
