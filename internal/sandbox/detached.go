package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"agentbox/internal/jobs"
	"agentbox/internal/statefile"
)

const startsVersion, keptStarts = 1, 200

// starts says when the host began each detached run. By a time of its own, a
// guest could leave its connections out of the receipt.
type starts struct {
	Version int        `json:"version"`
	Runs    []runStart `json:"runs"`
}

type runStart struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
}

func (s Sandbox) startsFile() string { return filepath.Join(s.manager.stateDir(s.Name), "runs.json") }

func (s Sandbox) readStarts() (starts, error) {
	return statefile.ReadOr(s.startsFile(), startsVersion, starts{Version: startsVersion})
}

// Detach is Prompt, but returns once the run is under way.
func (s Sandbox) Detach(ctx context.Context, spec jobs.Spec) (jobs.Job, error) {
	if err := s.ready(ctx); err != nil {
		return jobs.Job{}, err
	}
	began := time.Now()
	job, err := askJob[jobs.Job](ctx, s, spec, "start")
	if err != nil {
		return job, err
	}
	unlock, err := statefile.Lock(ctx, s.startsFile()+".lock", nil)
	if err != nil {
		return job, err
	}
	defer unlock()
	known, err := s.readStarts()
	if err != nil {
		return job, err
	}
	known.Runs = append(known.Runs[max(0, len(known.Runs)-keptStarts):], runStart{job.ID[:min(len(job.ID), 40)], began})
	return job, statefile.Write(s.startsFile(), known)
}

// Began is zero for a run that the host does not remember.
func (s Sandbox) Began(id string) time.Time {
	known, _ := s.readStarts()
	if i := slices.IndexFunc(known.Runs, func(run runStart) bool { return run.ID == id }); i >= 0 {
		return known.Runs[i].Time
	}
	return time.Time{}
}
