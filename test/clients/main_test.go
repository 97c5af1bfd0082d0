//go:build e2e

// Package clients points real clients at `agentbox-guest serve`, which runs the
// real agents against a scripted model. It needs no VM.
package clients

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentbox/internal/agentpkg"
	"agentbox/internal/statefile"
)

// installed is filled before any test runs.
var installed struct {
	// bin holds agentbox, agentbox-guest, claude and codex.
	bin string
	// node holds the files of testdata and their node_modules.
	node string
}

func TestMain(m *testing.M) {
	scratch, err := os.MkdirTemp("", "agentbox-clients-")
	status := 1
	if err == nil {
		err = install(context.Background(), scratch)
	}
	if err == nil {
		status = m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, "clients:", err)
		status = 1
	}
	os.Exit(status)
}

func install(ctx context.Context, scratch string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	cache = filepath.Join(cache, "agentbox-dev")
	installed.bin, installed.node = filepath.Join(scratch, "bin"), filepath.Join(scratch, "node")
	if err := setUpStep(exec.CommandContext(ctx, "go", "build", "-o", installed.bin+"/", "agentbox/cmd/agentbox", "agentbox/cmd/agentbox-guest")); err != nil {
		return err
	}
	for _, agent := range []agentpkg.Package{agentpkg.Claude(), agentpkg.Codex()} {
		archive, err := agent.Fetch(ctx, cache)
		if err != nil {
			return err
		}
		if err := agent.Install(ctx, archive, scratch); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(scratch, agent.Program()), filepath.Join(installed.bin, agent.Command)); err != nil {
			return err
		}
	}
	modules, err := nodeModules(ctx, cache)
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(installed.node, os.DirFS("testdata")), os.Symlink(modules, filepath.Join(installed.node, "node_modules")))
}

// nodeModules installs the locked packages once for each version of the lock file.
func nodeModules(ctx context.Context, cache string) (string, error) {
	lockFile, err := os.ReadFile("testdata/package-lock.json")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("clients-%.6x", sha256.Sum256(lockFile)))
	unlock, err := statefile.Lock(ctx, dir+".lock", nil)
	if err != nil {
		return "", err
	}
	defer unlock()
	modules, partial := filepath.Join(dir, "node_modules"), dir+".partial"
	if _, err := os.Stat(modules); err == nil {
		return modules, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(partial), os.CopyFS(partial, os.DirFS("testdata"))); err != nil {
		return "", err
	}
	npm := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
	npm.Dir = partial
	if err := setUpStep(npm); err != nil {
		return "", err
	}
	return modules, os.Rename(partial, dir)
}

func setUpStep(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
