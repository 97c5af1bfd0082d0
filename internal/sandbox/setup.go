package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/allowlist"
	"agentbox/internal/config"
	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/project/gitread"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

const approvalVersion, maxHostsBytes = 1, 64 << 10

// approval is the list of hosts that the user last agreed to.
type approval struct {
	Version int              `json:"version"`
	Hosts   []allowlist.Rule `json:"hosts"`
	// Added are the ones that had no rule before, and go when the list drops them.
	Added []allowlist.Rule `json:"added"`
}

// Setup is what the host's HEAD asks of a sandbox.
type Setup struct {
	// Hosts are sorted. Approved says that the user has agreed to exactly these.
	Hosts    []allowlist.Rule
	Approved bool
	// Script is the id of the setup script, if there is one.
	Script string
}

func (s Sandbox) approvalFile() string {
	return filepath.Join(s.manager.stateDir(s.Name), "approved-hosts.json")
}

func (s Sandbox) readApproval() (approval, error) {
	return statefile.ReadOr(s.approvalFile(), approvalVersion, approval{Version: approvalVersion})
}

// ReadSetup reads the host's own commit, which the agent can change only through a merge.
func (s Sandbox) ReadSetup(ctx context.Context) (setup Setup, err error) {
	entries, err := s.repo().Records(ctx, "ls-tree", "-z", "HEAD", "--", guestconf.HostsFile, guestconf.SetupFile)
	if err != nil {
		return setup, err
	}
	for _, entry := range entries {
		header, path, _ := strings.Cut(entry, "\t")
		if path == guestconf.SetupFile {
			setup.Script = strings.Fields(header)[2]
		} else if setup.Hosts, err = s.readHosts(ctx, strings.Fields(header)); err != nil {
			return setup, fmt.Errorf("%s: %w", guestconf.HostsFile, err)
		}
	}
	approved, err := s.readApproval()
	setup.Approved = slices.Equal(setup.Hosts, approved.Hosts)
	return setup, err
}

// readHosts takes the mode, type and id of a tree's entry.
func (s Sandbox) readHosts(ctx context.Context, entry []string) ([]allowlist.Rule, error) {
	if !strings.HasPrefix(entry[0], "100") {
		return nil, errors.New("it is not a plain file")
	}
	objects, err := gitread.OpenObjects(func(args ...string) *exec.Cmd { return gitread.Command(ctx, s.repo(), args...) })
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	text, err := objects.Read(entry[2], maxHostsBytes+1)
	if err != nil {
		return nil, err
	}
	if len(text) > maxHostsBytes {
		return nil, fmt.Errorf("it is larger than %d KiB", maxHostsBytes>>10)
	}
	return config.ParseHosts(text)
}

// Approve allows the hosts, and takes back those that only an earlier list had brought.
func (s Sandbox) Approve(ctx context.Context, hosts []allowlist.Rule) error {
	return s.locked(ctx, func(s Sandbox) error {
		approved, err := s.readApproval()
		if err != nil {
			return err
		}
		var added []allowlist.Rule
		for _, rule := range approved.Added {
			if slices.Contains(hosts, rule) {
				added = append(added, rule)
			} else if _, err := s.Revoke(ctx, rule); err != nil {
				return err
			}
		}
		rules, err := s.Driver.Rules(ctx, s.Name)
		if err != nil {
			return err
		}
		lacked := slices.DeleteFunc(slices.Clone(hosts), func(host allowlist.Rule) bool { return hasRule(rules, host) })
		// Recorded first, so that no rule is left that a later list could not take back.
		approved.Hosts, approved.Added = nil, slices.Concat(added, lacked)
		if err := statefile.Write(s.approvalFile(), approved); err != nil {
			return err
		}
		for _, rule := range lacked {
			if err := s.Driver.Allow(ctx, s.Name, rule, false); err != nil {
				return err
			}
		}
		approved.Hosts = hosts
		return statefile.Write(s.approvalFile(), approved)
	})
}

// RunSetup runs the guest's own copy of the setup script. Its output is as the guest sent it.
func (s Sandbox) RunSetup(ctx context.Context, setup Setup, branch string, output io.Writer) error {
	status, err := s.EnterAt(ctx, Place{Branch: branch}, driver.Command{
		Args: []string{"sh", "-c", `exec "$@" 2>&1`, "sh", guestconf.Binary, "setup", setup.Script},
		Env:  []string{guestconf.SetupVariable + "=" + guestconf.SetupNext}, Stdout: output, Stderr: &safetext.Writer{To: s.manager.Notes},
	})
	if err == nil && status != 0 {
		return errors.New("the setup did not finish\nSee what was blocked with agentbox blocked, then run it again with: agentbox setup")
	}
	return err
}
