package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/statefile"
)

// newMark finds the top of the linked work tree around dir, and the file that
// says that it is new. Both are empty elsewhere. It starts no Git, since every
// start of an agent asks.
func newMark(dir string) (top, mark string) {
	for top = dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		pointer, _ := os.ReadFile(filepath.Join(top, ".git"))
		if gitDir, linked := strings.CutPrefix(strings.TrimSpace(string(pointer)), "gitdir: "); linked && filepath.IsAbs(gitDir) {
			return top, filepath.Join(gitDir, "agentbox-new")
		}
	}
	return "", ""
}

// Settle calls prepare if dir lies in a work tree that Ensure has made, and for
// which no call has come to its end. Other callers wait meanwhile.
func Settle(ctx context.Context, dir string, prepare func(top string)) error {
	top, mark := newMark(dir)
	isNew := func() bool {
		_, err := os.Stat(mark)
		return err == nil
	}
	if !isNew() {
		return nil
	}
	unlock, err := statefile.Lock(ctx, mark+".turn", nil)
	if err != nil {
		return err
	}
	defer unlock()
	if !isNew() {
		return nil
	}
	if prepare(top); ctx.Err() != nil {
		return ctx.Err()
	}
	return os.Remove(mark)
}
