package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/transfer"
)

// RemoveOptions are the separate decisions of a removal.
type RemoveOptions struct {
	// Force removes a sandbox that holds work which the host lacks, after a rescue.
	Force bool
	// Discard is Force, even if the rescue fails or has no repository to go to.
	Discard bool
	// Confirm is asked once the checks have passed. An error keeps the sandbox.
	Confirm func(question string) error
	// Terminal, if set, is where a backend may then ask a question of its own.
	Terminal *os.File
}

// Remove deletes the sandbox. If it refuses, the VM ends as it was found.
func (s Sandbox) Remove(ctx context.Context, options RemoveOptions) (kept Rescue, err error) {
	options.Force = options.Force || options.Discard
	err = s.locked(ctx, func(s Sandbox) error {
		if s.Ready {
			found, err := s.Driver.Inspect(ctx, s.Name)
			if err != nil {
				return err
			}
			if kept, err = s.clearForRemoval(ctx, found.State, options); err != nil {
				if found.State == driver.Stopped {
					return collect(err, s.stopAgain(ctx))
				}
				return err
			}
			if backend, asks := s.Driver.(driver.AskingRemover); asks && options.Terminal != nil {
				if err := backend.RemoveAsking(ctx, s.Name, options.Terminal); err != nil {
					return err
				}
			}
		}
		return s.destroy(ctx)
	})
	return kept, err
}

// audit is what would be lost with a sandbox.
type audit struct {
	work []string
	// unchecked says why there may be more. unreachable is set too if the VM is not up.
	unchecked, unreachable error
}

func (a audit) clean() bool { return len(a.work) == 0 && a.unchecked == nil }

func (a audit) String() string {
	const shown = 30
	lines := a.work[:min(shown, len(a.work)):min(shown, len(a.work))]
	if len(a.work) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(a.work)-shown))
	}
	if a.unchecked != nil {
		lines = append(lines, "perhaps work that could not be checked: "+safetext.Block(a.unchecked.Error()))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

func (s Sandbox) audit(ctx context.Context, hasMachine bool) (audit, error) {
	var found audit
	if hasMachine {
		found.unreachable = s.start(ctx)
		if found.unchecked = found.unreachable; found.unreachable == nil {
			found.work, found.unchecked = s.guestOnly(ctx)
		}
	} else {
		found.unreachable = errors.New("the VM was already deleted")
	}
	unmerged, err := s.Review().Unmerged(ctx)
	branches := make([]string, len(unmerged))
	for i, branch := range unmerged {
		branches[i] = branch.String()
	}
	found.work = append(branches, found.work...)
	return found, err
}

func (s Sandbox) clearForRemoval(ctx context.Context, state driver.State, options RemoveOptions) (Rescue, error) {
	question := fmt.Sprintf("Delete %s and its disk?", s.Name)
	if isGone(s.Project) {
		if !options.Discard {
			return Rescue{}, fmt.Errorf("nothing was deleted: the folder %s is gone, so %s may hold the only copy of the project\n"+
				"If it has moved, run this there. Else delete the VM and all its work with: agentbox remove --discard %s",
				safetext.Line(s.Project), s.Name, safetext.Line(shellquote.Join(s.Project)))
		}
		return Rescue{}, options.Confirm(question)
	}
	found, err := s.audit(ctx, state != driver.Absent)
	if err != nil {
		return Rescue{}, err
	}
	if !found.clean() && !options.Force {
		return Rescue{}, s.refusal(found)
	}
	if !found.clean() {
		s.manager.warnf("%s holds work that the host does not have:%s", s.Name, found)
	}
	if err := options.Confirm(question); err != nil {
		return Rescue{}, err
	}
	if state != driver.Stopped && state != driver.Absent {
		// An agent may have worked on since the check. A restart ends it, so the next check is final.
		s.manager.notef("Stopping %s for a last check...", s.Name)
		if err := s.Driver.Stop(ctx, s.Name); err != nil {
			return Rescue{}, err
		}
		if found, err = s.audit(ctx, true); err != nil {
			return Rescue{}, err
		}
	}
	switch {
	case found.clean():
		return Rescue{}, nil
	case !options.Force:
		return Rescue{}, s.refusal(found)
	}
	kept, err := s.rescue(ctx, found.unreachable)
	if err == nil && kept.Failure != nil && found.unreachable == nil && !options.Discard {
		return Rescue{Refs: kept.Refs}, fmt.Errorf("nothing was deleted, since the work in %s could not all be saved: %s\n"+
			"Mend that and try again, or let go of the rest with: agentbox remove --discard", s.Name, safetext.Block(kept.Failure.Error()))
	}
	if kept.Failure == nil {
		kept.Failure = found.unchecked
	}
	return kept, err
}

func (s Sandbox) refusal(found audit) error {
	return fmt.Errorf("%s holds work that the host does not have:%s\nTake it with agentbox diff and agentbox merge, or set it aside under %s with: agentbox remove --force", s.Name, found, transfer.RescuePrefix)
}

// destroy deletes every trace of the sandbox. The record goes last, so that
// the next command finishes one that was interrupted.
func (s Sandbox) destroy(ctx context.Context) error {
	defer activity.Step(ctx, "Deleting "+s.Name)()
	s.Ready = false
	if err := s.manager.registry().Put(s.Record); err != nil {
		return err
	}
	err := s.Driver.Remove(ctx, s.Name)
	if !isGone(s.Project) {
		err = collect(err, transfer.RemoveRemote(ctx, s.Project, s.Name), s.removeMarker(ctx))
	}
	if err := collect(err, s.Review().Forget(ctx), os.RemoveAll(s.manager.stateDir(s.Name))); err != nil {
		return fmt.Errorf("%w\nFinish the removal with: agentbox remove", err)
	}
	return s.manager.registry().Delete(s.Name)
}
