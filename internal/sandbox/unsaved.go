package sandbox

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/review"
	"agentbox/internal/safetext"
	"agentbox/internal/transfer"
)

const glanceLimit = 20 * time.Second

// Diff fetches from the running guest, and reviews a branch. The report also
// names the work that no fetch brings, unless the guest is slow to list it.
func (s Sandbox) Diff(ctx context.Context, options review.DiffOptions) (report review.Report, err error) {
	if err := s.requireRunning(ctx); err != nil {
		return report, err
	}
	glance, cancel := context.WithTimeout(ctx, glanceLimit)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	var work guestconf.Report
	var unchecked error
	asking.Go(func() { work, unchecked = s.report(glance) })
	if _, err := s.Fetch(ctx); err != nil {
		return report, err
	}
	if report, err = s.Review().Diff(ctx, options); err != nil {
		return report, err
	}
	if asking.Wait(); unchecked != nil {
		s.manager.warnf("could not check the sandbox for uncommitted changes; see agentbox status")
	}
	report.AddUnsaved(s.unsaved(ctx, work))
	return report, nil
}

func (s Sandbox) unsaved(ctx context.Context, report guestconf.Report) []string {
	lines := []string{}
	for _, work := range report.Unsaved {
		if work.Kind == guestconf.LFS {
			if work = s.lackedLFS(ctx, work); work.FileCount == 0 {
				continue
			}
		}
		if work.Kind != guestconf.OtherRef || !s.hostHas(ctx, work.ID) {
			lines = append(lines, work.String())
		}
	}
	return lines
}

// hostHas reports whether the host's own branches or tags reach a commit.
func (s Sandbox) hostHas(ctx context.Context, id string) bool {
	beyond, err := s.repo().Output(ctx, "rev-list", "--max-count=1", id, "--not", "--branches", "--tags", "--")
	return err == nil && beyond == ""
}

// guestOnly fetches from the running guest, and lists what the fetch left there.
func (s Sandbox) guestOnly(ctx context.Context) ([]string, error) {
	saved, err := s.fetch(ctx, fetchMode{})
	if err != nil {
		return nil, err
	}
	report, err := s.report(ctx)
	if err != nil {
		return nil, err
	}
	fetched := make(map[string]bool, len(saved))
	for _, ref := range saved {
		fetched[ref.ID] = true
	}
	lines := s.unsaved(ctx, report)
	for _, branch := range report.Branches {
		if !fetched[branch.ID] && !s.hostHas(ctx, branch.ID) {
			lines = append(lines, fmt.Sprintf("commits on %.200s that were not fetched", safetext.Line(branch.Name)))
		}
	}
	return lines, nil
}

// Rescue is what a forced removal kept.
type Rescue struct {
	// Refs hold the work, in the host repository.
	Refs []string
	// Failure says why what was only in the VM could not be saved.
	Failure error
}

// rescue keeps the guest's unsaved work, and the branches last fetched, under
// refs that outlive the sandbox. unreachable says why the guest cannot be asked.
func (s Sandbox) rescue(ctx context.Context, unreachable error) (Rescue, error) {
	stamp := rescueStamp()
	kept := Rescue{Failure: unreachable}
	if unreachable == nil {
		kept.Refs, kept.Failure = s.rescueUnsaved(ctx, stamp)
	}
	if ctx.Err() != nil {
		return kept, ctx.Err()
	}
	branches, err := s.rescueBranches(ctx, stamp)
	kept.Refs = append(kept.Refs, branches...)
	return kept, err
}

func rescueStamp() string { return time.Now().UTC().Format("20060102T150405Z") }

// rescueBranches gives a rescue ref to each fetched branch that the host lacks.
func (s Sandbox) rescueBranches(ctx context.Context, stamp string) (refs []string, err error) {
	saved, err := s.repo().Output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", transfer.SavedPrefix(s.Name))
	if err != nil {
		return nil, err
	}
	var updates strings.Builder
	for line := range strings.Lines(saved) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+transfer.SavedPrefix(s.Name))
		if !s.hostHas(ctx, id) {
			ref := transfer.RescuePrefix + s.Name + "/" + stamp + "-branches/" + name
			fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", ref, id)
			refs = append(refs, ref)
		}
	}
	update := s.repo().Command(ctx, "update-ref", "-z", "--stdin")
	update.Stdin = strings.NewReader(updates.String())
	return refs, git.Run(update)
}

func (s Sandbox) rescueUnsaved(ctx context.Context, stamp string) ([]string, error) {
	prompt, cancel := context.WithTimeout(ctx, s.manager.Config.FetchTimeout)
	defer cancel()
	// Whatever the guest did save is worth fetching, even if it failed on the rest.
	failure := s.Guest().Run(prompt, driver.Command{Args: []string{guestconf.Binary, "rescue"}})
	refs, err := s.fetch(ctx, fetchMode{rescueStamp: stamp})
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
	}
	return names, collect(failure, err)
}
