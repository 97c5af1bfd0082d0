package guesttool

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"agentbox/gitlayout"
	"agentbox/internal/git"
	"agentbox/internal/guestconf"
)

const (
	standInName  = "agentbox"
	standInEmail = "agent@agentbox.invalid"
)

func (t Tool) prepare(ctx context.Context, settings guestconf.Settings) error {
	return errors.Join(gitlayout.Assert(ctx, settings.Workspace, settings.HostURL), t.prepareHome(ctx, settings))
}

// prepareHome does not look at the clone, which may still be on its way. The
// wrappers add its state to the briefing at each start.
func (t Tool) prepareHome(ctx context.Context, settings guestconf.Settings) error {
	// A VM that is killed next must not come back with half of agentbox's files.
	defer syncDisk(settings.Workspace)
	text, err := t.standingBriefing()
	if err != nil {
		return err
	}
	return errors.Join(setIdentity(ctx, settings), t.setUpAgents(ctx, settings, text, settings.Workspace, claude(), codex()))
}

// setIdentity gives Git the user's name and email. Where the host has none, a
// stand-in lets the agent commit, unless one was chosen inside the sandbox.
func setIdentity(ctx context.Context, settings guestconf.Settings) error {
	anywhere := git.Repo{Dir: "/"}
	for _, field := range []struct{ key, value, standIn string }{
		{"user.name", settings.UserName, standInName},
		{"user.email", settings.UserEmail, standInEmail},
	} {
		if field.value == "" {
			if anywhere.Do(ctx, "config", "--get", field.key) == nil {
				continue
			}
			field.value = field.standIn
		}
		if err := anywhere.Do(ctx, "config", "--global", "--replace-all", "--", field.key, field.value); err != nil {
			return fmt.Errorf("set Git's %s: %w", field.key, err)
		}
	}
	return nil
}

func syncDisk(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_ = unix.Syncfs(int(folder.Fd()))
		_ = folder.Close()
	}
}
