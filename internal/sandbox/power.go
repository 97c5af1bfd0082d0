package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/safetext"
)

// ErrStopped is the error of a command that needs the VM to be up.
var ErrStopped = errors.New("There is no active Agentbox session. Start one with: agentbox open") //nolint:staticcheck // Scripts match this wording.

// lastFetchLimit keeps a guest that stalls its fetch from holding off a stop.
const lastFetchLimit = time.Minute

// inspect returns the machine of a sandbox that is whole.
func (s Sandbox) inspect(ctx context.Context) (driver.Machine, error) {
	if !s.Ready {
		return driver.Machine{}, fmt.Errorf("%s is half made or half removed\nMake it anew with: agentbox create", s.Name)
	}
	machine, err := s.Driver.Inspect(ctx, s.Name)
	if err == nil && machine.State == driver.Absent {
		err = fmt.Errorf("the VM of %s was deleted outside agentbox\nClear what is left with: agentbox remove", s.Name)
	}
	return machine, err
}

// Start returns once the guest takes commands.
func (s Sandbox) Start(ctx context.Context) error {
	// Without the lock, so that a shell need not wait for a long fetch.
	if machine, err := s.inspect(ctx); err == nil && machine.State == driver.Running {
		return nil
	}
	return s.locked(ctx, func(s Sandbox) error { return s.start(ctx) })
}

func (s Sandbox) start(ctx context.Context) error {
	machine, err := s.inspect(ctx)
	if err != nil || machine.State == driver.Running {
		return err
	}
	wasStopped := machine.State == driver.Stopped
	if wasStopped {
		s.manager.notef("Starting %s...", s.Name)
		// A server has died with the VM, perhaps before it could be cleared up after.
		if err := s.closeServing(ctx, false); err != nil {
			return err
		}
	}
	if machine, err = s.Driver.Start(ctx, s.Name); machine.Warning != "" {
		s.manager.warnf("%s", machine.Warning)
	}
	if err == nil && wasStopped {
		err = s.closeServing(ctx, true)
	}
	return err
}

func (s Sandbox) requireRunning(ctx context.Context) error {
	machine, err := s.inspect(ctx)
	switch {
	case err != nil || machine.State == driver.Running:
		return err
	case machine.State == driver.Stopped:
		return ErrStopped
	}
	// It waits for a boot, and names the fix for a hung guest.
	_, err = s.Driver.Start(ctx, s.Name)
	return err
}

// Stop saves the guest's branches on the host, then shuts the VM down. It
// reports whether the VM was up.
func (s Sandbox) Stop(ctx context.Context) (wasUp bool, err error) {
	patience, cancel := context.WithTimeout(ctx, min(lastFetchLimit, s.manager.Config.FetchTimeout))
	defer cancel()
	gotLock := false
	err = s.locked(patience, func(s Sandbox) error {
		gotLock = true
		machine, err := s.Driver.Inspect(ctx, s.Name)
		if err != nil {
			return err
		}
		wasUp = machine.State != driver.Stopped && machine.State != driver.Absent
		switch {
		case machine.State == driver.Running && s.Ready && !isGone(s.Project):
			if _, err := s.fetch(ctx, fetchMode{limit: lastFetchLimit}); err != nil {
				s.manager.warnf("the latest commits stay in the VM, since the fetch failed: %s", safetext.Block(err.Error()))
			}
		case machine.State == driver.Unresponsive:
			s.manager.warnf("the latest commits stay in the VM, since it does not answer")
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		defer activity.Step(ctx, "Stopping "+s.Name)()
		return collect(s.closeServing(ctx, machine.State == driver.Running), s.Driver.Stop(ctx, s.Name))
	})
	if !gotLock && errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// The guest may be what keeps that command waiting.
		s.manager.warnf("stopping %s under another command, and without a last fetch", s.Name)
		return true, s.Driver.Stop(ctx, s.Name)
	}
	return wasUp, err
}

// awake runs work under the lock while the VM is up, and leaves the VM as it was found.
func (s Sandbox) awake(ctx context.Context, work func(Sandbox) error) error {
	return s.locked(ctx, func(s Sandbox) error {
		found, err := s.inspect(ctx)
		if err != nil {
			return err
		}
		if err = s.start(ctx); err == nil {
			err = work(s)
		}
		if found.State == driver.Stopped {
			return collect(err, s.stopAgain(ctx))
		}
		return err
	})
}

// stopAgain ends a VM that this command started, even after an interrupt.
func (s Sandbox) stopAgain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
	defer cancel()
	return s.Driver.Stop(ctx, s.Name)
}
