package sbxdriver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
	"agentbox/sbx"
)

const settleLimit = 30 * time.Minute

// settleClone copies in the objects that sbx's clone only borrows, since a
// rewrite and a gc on the host would take them away. It then gives the clone
// the branches and the upstream that a clone of the remote "host" has.
const settleClone = `set -e
if [ -f .git/objects/info/alternates ]; then
	git repack -a -d -q
	rm .git/objects/info/alternates
fi
git fetch -q --no-tags "$1" '+refs/heads/*:refs/remotes/host/*'
[ "$(git symbolic-ref -q HEAD)" = "refs/heads/$2" ] || git checkout -q --no-track -B "$2" "refs/remotes/host/$2"
git config "branch.$2.remote" host
git config "branch.$2.merge" "refs/heads/$2"`

// Create implements driver.Machines.
func (d Driver) Create(ctx context.Context, spec driver.Spec) (driver.Machine, error) {
	// sbx would pull a name that it does not have from Docker Hub.
	if _, err := d.template(ctx, spec.Template.Name); err != nil {
		return driver.Machine{}, err
	}
	options := sbx.CreateOptions{Project: spec.Project, Template: spec.Template.Name, CPUs: spec.CPUs, Memory: spec.Memory}
	if err := d.create(ctx, spec.Name, options, spec.Allow, spec.Template.Digest); errors.Is(err, sbx.ErrUnfit) {
		return driver.Machine{}, fmt.Errorf("%w\nOr use the built-in backend: AGENTBOX_BACKEND=qemu agentbox create", err)
	} else if err != nil {
		return driver.Machine{}, err
	}
	settle, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	err := d.guest(spec.Name).Run(settle, driver.Command{Args: []string{"sh", "-c", settleClone, "sh", sbx.SourceMount, spec.Branch}, Dir: spec.Project})
	if err != nil {
		return driver.Machine{}, fmt.Errorf("finish the clone: %w", err)
	}
	d.warnOfSecrets(ctx, spec.Name)
	if err := d.ApplyLogins(ctx, spec.Name); err != nil {
		d.warnf("%s", safetext.Block(err.Error()))
	}
	return d.Start(ctx, spec.Name)
}

// create makes a sandbox that reaches the allowed hosts and no other.
func (d Driver) create(ctx context.Context, name string, options sbx.CreateOptions, allow []allowlist.Rule, digest string) error {
	if err := d.requireLockedDown(ctx); err != nil {
		return err
	}
	fresh := record{Version: recordVersion, Created: time.Now().UTC(), TemplateDigest: digest}
	for _, rule := range allow {
		fresh.Defaults = append(fresh.Defaults, rule.String())
	}
	box := d.Client.Sandbox(name)
	if err := box.Create(ctx, options); errors.Is(err, sbx.ErrExists) {
		return fmt.Errorf("%w: %s, although sbx did not list it\nLook at it with: sbx ls", driver.ErrExists, name)
	} else if err != nil {
		return err
	}
	if err := statefile.Write(d.recordPath(name), fresh); err != nil {
		return err
	}
	if err := box.Allow(ctx, fresh.Defaults...); err != nil {
		return err
	}
	return d.denyKitHosts(ctx, name, allow)
}

func (d Driver) requireLockedDown(ctx context.Context) error {
	open, err := d.Client.GloballyAllowed(ctx)
	if err == nil && len(open) > 0 {
		return fmt.Errorf("sbx's global network policy is not Locked Down: every sandbox may reach %s\n"+
			"List the rules with sbx policy ls, and remove one with: sbx policy rm network --resource HOST\n"+
			"Or delete all rules, which stops all your sandboxes: sbx policy reset && sbx policy init deny-all", project.Few(open))
	}
	return err
}

// denyKitHosts blocks what sbx's kit allows even under Locked Down.
func (d Driver) denyKitHosts(ctx context.Context, name string, asked []allowlist.Rule) error {
	box := d.Client.Sandbox(name)
	rules, err := box.Rules(ctx)
	if err != nil {
		return err
	}
	var unasked []string
	for _, rule := range rules {
		if rule.Origin != sbx.Kit || !rule.Allows {
			continue
		}
		kit, _ := allowlist.Parse(rule.Pattern) // One that cannot be read overlaps nothing.
		switch {
		case !slices.ContainsFunc(asked, kit.Overlaps):
			unasked = append(unasked, rule.Pattern)
		case !slices.Contains(asked, kit):
			d.warnf("sbx's kit allows %s, which stays open: to deny it would also block a host on the allowlist", safetext.Line(rule.Pattern))
		}
	}
	if err := box.Deny(ctx, unasked...); err != nil {
		return fmt.Errorf("block the hosts of sbx's kit: %w", err)
	}
	return nil
}

// warnOfSecrets runs before the sandbox has a secret of its own.
func (d Driver) warnOfSecrets(ctx context.Context, name string) {
	global, err := d.Client.Sandbox(name).Secrets(ctx)
	switch {
	case err != nil:
		d.warnf("could not check for sbx's global secrets, which the guest can spend; list them with: sbx secret ls")
	case len(global) > 0:
		d.warnf("the guest can spend sbx's global secrets (%s) at any allowed host that takes them, and with github it can push\n"+
			"Remove one with: sbx secret rm SERVICE", project.Few(global))
	}
}
