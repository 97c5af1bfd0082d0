package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/homefiles"
	"agentbox/internal/project"
	"agentbox/internal/transfer"
	"agentbox/registry"
)

// UploadPackCommand is the hidden command behind the remote sandbox-<name>.
const UploadPackCommand = "upload-pack"

const installLimit = 5 * time.Minute

// extent is how much an install does.
type extent int

const (
	whole extent = iota
	// besideClone leaves out the guest's program and the clone; see driver.Spec.Booted.
	besideClone
)

// install puts agentbox's files into the running guest, and has it lay out its clone.
func (s Sandbox) install(ctx context.Context, home homefiles.Files, how extent) error {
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
	program, unpack, prepare := s.manager.GuestBinary, guestconf.Uncover+guestconf.Unpack, "prepare"
	if how == besideClone {
		program, unpack, prepare = "", guestconf.Unpack, "prepare-home"
	}
	var archive bytes.Buffer
	if err := guestconf.Archive(&archive, program, settings); err != nil {
		return err
	}
	steps := []driver.Command{{Args: []string{"sh", "-ec", unpack}, Root: true, Stdin: &archive}}
	if len(home) > 0 {
		var files bytes.Buffer
		if err := home.Archive(&files); err != nil {
			return err
		}
		// Before prepare, which adds the briefing and the Git identity to them.
		steps = append(steps, driver.Command{Args: []string{"sh", "-ec", `cd; tar --extract --touch`}, Stdin: &files})
	}
	for _, step := range append(steps, driver.Command{Args: []string{guestconf.Binary, prepare}}) {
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
