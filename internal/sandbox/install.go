package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/project"
	"agentbox/internal/transfer"
	"agentbox/registry"
)

// UploadPackCommand is the hidden command behind the remote sandbox-<name>.
const UploadPackCommand = "upload-pack"

const installLimit = 5 * time.Minute

// install puts agentbox's files into the running guest, and has it lay out its clone.
func (s Sandbox) install(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, installLimit)
	defer cancel()
	userName, userEmail, err := project.Project{Dir: s.Project}.Identity(ctx)
	if err != nil {
		return err
	}
	can := s.Driver.Capabilities()
	settings := guestconf.Settings{
		Name: s.Name, Workspace: s.Workspace, HostURL: can.HostURL, HostAlias: can.HostAlias, LiveMount: can.LiveMount,
		UserName: userName, UserEmail: userEmail, Gateway: can.Gateway,
	}
	certs, err := s.manager.Config.ReadCACerts()
	if err != nil {
		return err
	}
	for _, cert := range certs {
		settings.CACerts = append(settings.CACerts, string(cert))
	}
	var archive bytes.Buffer
	if err := guestconf.Archive(&archive, s.manager.GuestBinary, settings); err != nil {
		return err
	}
	for _, step := range []driver.Command{
		{Args: []string{"sh", "-ec", guestconf.Unpack}, Root: true, Stdin: &archive},
		{Args: []string{guestconf.Binary, "prepare"}},
		// A VM that is killed next must not come back with half of these files.
		{Args: []string{"sync"}},
	} {
		step.Stdout = io.Discard
		if err := s.Guest().Run(ctx, step); err != nil {
			return fmt.Errorf("install agentbox's files in %s: %w", s.Name, err)
		}
	}
	return nil
}

// attachHost writes what the host repository knows of the sandbox.
func (s Sandbox) attachHost(ctx context.Context) error {
	if err := s.writeMarker(ctx); err != nil {
		return err
	}
	if s.Driver.Capabilities().OwnsHostRemote || s.Kind == registry.Throwaway {
		return nil
	}
	return transfer.AddRemote(ctx, s.Project, s.Name, []string{s.manager.Self, UploadPackCommand})
}
