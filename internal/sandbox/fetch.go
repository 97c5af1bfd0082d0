package sandbox

import (
	"context"
	"errors"
	"io"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/project"
	"agentbox/internal/transfer"
)

type fetchMode struct {
	limit       time.Duration // shortens the configured one
	savedOnly   bool
	rescueStamp string
}

// Fetch saves the running guest's branches on the host.
func (s Sandbox) Fetch(ctx context.Context) (saved []transfer.Ref, err error) {
	return s.lockAndFetch(ctx, fetchMode{})
}

func (s Sandbox) lockAndFetch(ctx context.Context, mode fetchMode) (saved []transfer.Ref, err error) {
	err = s.locked(ctx, func(s Sandbox) error {
		if err := s.requireRunning(ctx); err != nil {
			return err
		}
		saved, err = s.fetch(ctx, mode)
		return err
	})
	return saved, err
}

func (s Sandbox) fetch(ctx context.Context, mode fetchMode) ([]transfer.Ref, error) {
	defer activity.Step(ctx, "Fetching from "+s.Name)()
	timeout := s.manager.Config.FetchTimeout
	if mode.limit > 0 {
		timeout = min(timeout, mode.limit)
	}
	return transfer.Fetch(ctx, transfer.FetchOptions{
		Repo: s.Project, Sandbox: s.Name, MaxBytes: s.manager.Config.FetchLimit, Timeout: timeout,
		SavedOnly: mode.savedOnly, RescueStamp: mode.rescueStamp,
		// Plain git, so that a fetch works whatever release the guest's files are of.
		UploadPack: func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
			return s.Guest().Run(ctx, driver.Command{Args: []string{"git", "upload-pack", "--", s.Workspace}, Stdin: stdin, Stdout: stdout})
		},
	})
}

// ServeRemote answers a plain `git fetch sandbox-<name>`. The user's git never
// talks to the guest: it gets what a checked fetch saved.
func (m *Manager) ServeRemote(ctx context.Context, remoteURL string, in io.Reader, out io.Writer) error {
	repoDir, name, err := transfer.ParseRemoteURL(remoteURL)
	if err != nil {
		return transfer.Refuse(out, err)
	}
	s, err := m.ownedByFolder(ctx, repoDir, name)
	if err != nil {
		return transfer.Refuse(out, err)
	}
	_, err = s.lockAndFetch(ctx, fetchMode{savedOnly: true})
	if errors.Is(err, ErrStopped) {
		m.notef("%s is stopped; these are its branches as last fetched.", name)
	} else if err != nil {
		return transfer.Refuse(out, err)
	}
	return transfer.ServeSaved(ctx, s.Project, name, in, out)
}

func (m *Manager) ownedByFolder(ctx context.Context, dir, name string) (Sandbox, error) {
	if isGone(dir) {
		dir = "" // Git runs this in the repository, wherever that has moved.
	}
	owner, err := project.Find(ctx, dir)
	if err != nil {
		return Sandbox{}, err
	}
	return m.Owned(ctx, owner, name)
}
