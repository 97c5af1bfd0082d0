package sbxdriver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
	"agentbox/sbx"
)

const admitLimit = 2 * time.Minute

// The exit statuses of probe, besides 0.
const (
	listsKeys = 10 + iota
	noSSHAdd
	notBriefed
)

// probe looks for what is open by accident. A guest that lies here has had the
// agent already.
const probe = `command -v ssh-add >/dev/null || exit 11
SSH_AUTH_SOCK=${SSH_AUTH_SOCK:-/run/ssh-agent.sock} ssh-add -l >/dev/null 2>&1 && exit 10
[ -f "$1" ] || exit 12`

// Admit implements driver.Driver.
func (d Driver) Admit(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, admitLimit)
	defer cancel()
	status, err := d.probe(ctx, name)
	switch {
	case err != nil:
		return err
	case status == notBriefed:
		d.warnf("%s has no briefing, so its agents do not know the rules; install it with: agentbox update", name)
	}
	for _, err := range []error{d.requireLockedDown(ctx), d.ApplyLogins(ctx, name)} {
		if err != nil {
			d.warnf("%s", safetext.Block(err.Error()))
		}
	}
	return nil
}

// probe fails unless it has seen that the guest cannot use the host's SSH keys.
func (d Driver) probe(ctx context.Context, name string) (int, error) {
	status, err := d.Exec(ctx, name, driver.Command{Args: []string{"sh", "-c", probe, "sh", guestconf.BriefingFile}})
	if err != nil {
		return 0, err
	}
	switch status {
	case 0, notBriefed:
		return status, nil
	case listsKeys:
		version, err := d.Client.Version(ctx)
		return 0, errors.Join(fmt.Errorf("%s can use the keys of your SSH agent, which sbx forwards\n"+
			"Close that, which stops all your sandboxes, with: %s", name, closeSSHAgent(version)), err)
	case noSSHAdd:
		return 0, fmt.Errorf("%s has no ssh-add, so its access to your SSH agent cannot be checked\n"+
			"Allow its package mirror, then run: sbx exec -u root %[1]s apt-get install --yes openssh-client", name)
	}
	return 0, fmt.Errorf("the check of %s for your SSH agent ended with status %d\nRestart it with: agentbox stop && agentbox start", name, status)
}

// Vet implements driver.Vetter. Without --clone the workspace is the host's own
// repository, and asserting the layout would delete the user's remotes.
func (d Driver) Vet(ctx context.Context, machine driver.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, admitLimit)
	defer cancel()
	status, err := d.Exec(ctx, machine.Name, driver.Command{Args: []string{"test", "-d", sbx.SourceMount}})
	if err == nil && status != 0 {
		err = fmt.Errorf("%s was made without --clone, so its guest can write the project on the host\n"+
			"Make it anew with: sbx rm %[1]s && agentbox create", machine.Name)
	}
	if machine.State == driver.Stopped {
		return errors.Join(err, d.Stop(context.WithoutCancel(ctx), machine.Name))
	}
	return err
}

func closeSSHAgent(version sbx.Version) string {
	if version.Traits().Settings {
		return "sbx settings set ssh.agentForwardingEnabled false && sbx daemon restart"
	}
	return "env -u SSH_AUTH_SOCK sbx daemon restart"
}
