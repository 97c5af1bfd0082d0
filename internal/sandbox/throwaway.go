package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

// Throwaway is a further sandbox of a project, which lasts no longer than the
// process that made it.
type Throwaway struct {
	Sandbox
	lease lease
}

// CreateThrowaway makes and starts a throwaway from the project around path.
// It takes after the project's sandbox, if there is one.
func (m *Manager) CreateThrowaway(ctx context.Context, path string) (Throwaway, error) {
	owner, err := project.Find(ctx, path)
	if err != nil {
		return Throwaway{}, err
	}
	name := throwawayName(owner.Dir)
	held, err := m.takeLease(ctx, name)
	if err != nil {
		return Throwaway{}, err
	}
	s, err := m.createThrowaway(ctx, owner, name)
	if err != nil {
		cleanUp, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
		defer cancel()
		defer held.release()
		_, failure := m.discard(cleanUp, name)
		return Throwaway{}, collect(err, failure)
	}
	return Throwaway{Sandbox: s, lease: held}, nil
}

func throwawayName(projectDir string) string {
	const longestStem = 40
	stem := strings.TrimSuffix(registry.DefaultName(projectDir), "-agent")
	return strings.TrimRight(stem[:min(len(stem), longestStem)], ".-") + "-copy-" + strings.ToLower(rand.Text()[:8])
}

func (m *Manager) createThrowaway(ctx context.Context, owner project.Project, name string) (Sandbox, error) {
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	like := *m
	original, err := m.Find(ctx, owner.Dir)
	switch {
	case errors.Is(err, ErrNoSandbox):
	case err != nil:
		return Sandbox{}, err
	default:
		grants, err := original.grants(ctx)
		if err != nil {
			return Sandbox{}, err
		}
		like.Default, like.Config.Network = original.Driver, nil
		for _, granted := range grants {
			like.Config.Network = append(like.Config.Network, granted.rule)
		}
		if err := original.passOnAcceptedSecrets(name); err != nil {
			return Sandbox{}, err
		}
	}
	s, err := like.createNew(ctx, owner, name, registry.Throwaway, false)
	if err != nil {
		return Sandbox{}, err
	}
	s.manager = m
	return s, s.FollowRules(ctx) // for the rules that reach private networks
}

func (s Sandbox) passOnAcceptedSecrets(heir string) error {
	accepted, err := os.ReadFile(filepath.Join(s.manager.stateDir(s.Name), overridesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.manager.stateDir(heir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.manager.stateDir(heir), overridesFile), accepted, 0o600)
}

// Discard saves the throwaway's commits under rescue refs, which it returns,
// and deletes it. If they cannot be saved it is stopped and kept.
func (t Throwaway) Discard(ctx context.Context) ([]string, error) {
	defer t.lease.release()
	return t.manager.discard(ctx, t.Name)
}

// discard is safe to repeat. The caller holds the lease.
func (m *Manager) discard(ctx context.Context, name string) (rescued []string, err error) {
	record, err := m.registry().Get(name)
	if errors.Is(err, registry.ErrNotRegistered) {
		return nil, m.dropTraces(name)
	}
	if err != nil {
		return nil, err
	}
	if record.Kind != registry.Throwaway {
		return nil, fmt.Errorf("%s is not a throwaway", name)
	}
	s, err := m.sandbox(record)
	if err != nil {
		return nil, err
	}
	err = s.locked(ctx, func(s Sandbox) error {
		if rescued, err = s.rescueCommits(ctx); err != nil {
			return collect(fmt.Errorf("%s is kept, since its commits could not be saved: %w\nDelete it all the same, in %s, with: AGENTBOX_SANDBOX_NAME=%[1]s agentbox remove --discard",
				name, err, safetext.Line(s.Project)), s.stopAgain(ctx))
		}
		return s.destroy(ctx)
	})
	if err != nil {
		return rescued, err
	}
	return rescued, m.dropTraces(name)
}

// dropTraces may delete lock files, since a throwaway's name is never used again.
func (m *Manager) dropTraces(name string) error {
	return collect(os.RemoveAll(m.stateDir(name)), os.RemoveAll(filepath.Join(m.Dirs.Registry(), name+".lock")), os.RemoveAll(m.leasePath(name)))
}

// rescueCommits leaves mere files behind: losing those is what a throwaway is for.
func (s Sandbox) rescueCommits(ctx context.Context) ([]string, error) {
	if !s.Ready {
		return nil, nil
	}
	if isGone(s.Project) {
		return nil, errors.New("its project has moved or is gone")
	}
	machine, err := s.Driver.Inspect(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	stamp := rescueStamp()
	var loose []string
	if machine.State != driver.Absent {
		if loose, err = s.fetchCommits(ctx, stamp); err != nil {
			return nil, err
		}
	}
	branches, err := s.rescueBranches(ctx, stamp)
	return append(branches, loose...), err
}

// fetchCommits fetches the branches, and returns rescue refs for commits that are on none.
func (s Sandbox) fetchCommits(ctx context.Context, stamp string) ([]string, error) {
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	if _, err := s.fetch(ctx, fetchMode{savedOnly: true}); err != nil {
		return nil, err
	}
	report, err := s.report(ctx)
	if err != nil {
		return nil, err
	}
	report.Unsaved = slices.DeleteFunc(report.Unsaved, func(work guestconf.Work) bool { return work.Kind == guestconf.Uncommitted })
	if len(s.unsaved(ctx, report)) == 0 {
		return nil, nil
	}
	refs, err := s.rescueUnsaved(ctx, stamp)
	// The guest tries to save the files too, and failing at that loses no commit.
	if err != nil && !slices.ContainsFunc(report.Unsaved, func(work guestconf.Work) bool {
		return work.ID == "" || s.repo().Do(ctx, "cat-file", "-e", work.ID) != nil
	}) {
		err = nil
	}
	return refs, err
}
