package review

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"

	"agentbox/internal/project/gitread"
)

const (
	maxEntries   = 1_000_000
	maxPathBytes = 128 << 20
	maxDepth     = 256
)

var errVastTree = fmt.Errorf("%w: a commit holds more than %d files and folders, %d MiB of paths or %d levels of folders\nhave the agent remove that commit",
	ErrTooLarge, maxEntries, maxPathBytes>>20, maxDepth)

// weight is the size of a tree when it is written out in full.
type weight struct{ entries, pathBytes, depth int64 }

func (v view) openObjects(ctx context.Context) (*gitread.Objects, error) {
	return gitread.OpenObjects(func(args ...string) *exec.Cmd { return v.command(ctx, args...) })
}

// requireBounded must pass before git compares or merges a guest's commits. A
// few small trees that repeat one another can name billions of files, and git
// holds them all in memory before it prints the first.
func (v view) requireBounded(ctx context.Context, commits ...string) error {
	objects, err := v.openObjects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	for _, commit := range commits {
		if _, err := v.weigh(objects, commit+"^{tree}", len(commit)/2, 0); err != nil {
			return err
		}
	}
	return nil
}

func (v view) weigh(objects *gitread.Objects, tree string, idLength, level int) (weight, error) {
	total, known := v.weights[tree]
	if known {
		return total, nil
	}
	size, err := objects.Size(tree)
	if err != nil {
		return total, err
	}
	if size > maxFileSize || level > maxDepth {
		return total, errVastTree
	}
	rest, err := objects.Read(tree, size)
	if err != nil {
		return total, err
	}
	for len(rest) > 0 {
		entry, after, _ := bytes.Cut(rest, []byte{0})
		mode, name, _ := bytes.Cut(entry, []byte(" "))
		bits, err := strconv.ParseUint(string(mode), 8, 32)
		if err != nil || len(after) < idLength {
			return total, fmt.Errorf("tree %s is damaged", tree)
		}
		var inner weight
		if bits&syscall.S_IFMT == syscall.S_IFDIR {
			if inner, err = v.weigh(objects, hex.EncodeToString(after[:idLength]), idLength, level+1); err != nil {
				return total, err
			}
		}
		total.entries += 1 + inner.entries
		total.pathBytes += inner.pathBytes + (1+inner.entries)*int64(len(name)+1)
		total.depth = max(total.depth, 1+inner.depth)
		if total.entries > maxEntries || total.pathBytes > maxPathBytes || total.depth > maxDepth {
			return total, errVastTree
		}
		rest = after[idLength:]
	}
	v.weights[tree] = total
	return total, nil
}
