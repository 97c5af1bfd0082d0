package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/driver"
	"agentbox/internal/filecopy"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
)

// Copy is one file or folder to copy. Both paths are as the user typed them.
type Copy struct {
	Source, Destination string
	// Force replaces files that differ.
	Force bool
}

// CopyIn copies from the host, starting the VM if it must. Its summary is safe to print.
func (s Sandbox) CopyIn(ctx context.Context, c Copy) (summary string, err error) {
	source, err := s.hostPath(c.Source)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(source); err != nil {
		return "", fmt.Errorf("nothing to copy: %w", err)
	}
	var said safetext.Tail
	err = s.copying(ctx, func(ctx context.Context) error {
		return filecopy.Stream(func(w io.Writer) error { return filecopy.Pack(w, source) }, func(r io.Reader) error {
			args := thenSync(guestconf.Binary, "cp", "take", fmt.Sprint("--force=", c.Force), "--", c.Destination, filecopy.NameOf(c.Source))
			return s.runTool(ctx, driver.Command{Args: args, Stdin: r, Stdout: &said})
		})
	})
	return said.String(), err
}

// CopyOut is CopyIn in the other direction.
func (s Sandbox) CopyOut(ctx context.Context, c Copy) (summary string, err error) {
	destination, err := s.hostPath(c.Destination)
	if err != nil {
		return "", err
	}
	target, err := filecopy.Target(destination, c.Destination, filecopy.NameOf(c.Source))
	if err != nil {
		return "", err
	}
	if strings.EqualFold(filepath.Base(target), ".git") {
		return "", errors.New("a sandbox's .git is never copied, since Git would obey its settings and hooks\nTake its commits with: agentbox fetch")
	}
	var result filecopy.Result
	err = s.copying(ctx, func(ctx context.Context) error {
		return filecopy.Stream(func(w io.Writer) error {
			return s.runTool(ctx, driver.Command{Args: []string{guestconf.Binary, "cp", "give", "--", c.Source}, Stdout: w})
		}, func(r io.Reader) (err error) {
			result, err = filecopy.Unpack(r, target, filecopy.Options{Force: c.Force, MaxBytes: s.manager.Config.FetchLimit, FromGuest: true})
			return err
		})
	})
	return result.String(), err
}

func (s Sandbox) hostPath(typed string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filecopy.Resolve(typed, dir, s.Project)
}

func (s Sandbox) copying(ctx context.Context, transfer func(context.Context) error) error {
	if err := s.Start(ctx); err != nil {
		return err
	}
	limit := s.manager.Config.FetchTimeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := transfer(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the copy took longer than %s\nRaise the limit with AGENTBOX_FETCH_TIMEOUT", limit)
	}
	return err
}

// runTool runs a command of agentbox-guest, whose own message is the error.
func (s Sandbox) runTool(ctx context.Context, command driver.Command) error {
	const usageStatus = 2
	var complaint safetext.Tail
	command.Stderr = &complaint
	status, err := s.Guest().Exec(ctx, command)
	switch {
	case err != nil || status == 0:
		return err
	case status == usageStatus:
		return s.outdated()
	}
	return fmt.Errorf("in %s: %s", s.Name, strings.TrimPrefix(complaint.String(), "agentbox-guest: "))
}

func (s Sandbox) outdated() error {
	return fmt.Errorf("agentbox's files in %s are of an older release\nReplace them with: agentbox update", s.Name)
}
