package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"agentbox/internal/git"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

// markerPath names an empty file that says "this work tree made that sandbox".
// It lies in Git's own folder, so it moves with the project and no clone has it.
func markerPath(ctx context.Context, repo git.Repo, name string) (string, error) {
	gitDir, err := repo.Output(ctx, "rev-parse", "--absolute-git-dir")
	return filepath.Join(gitDir, "agentbox", name), err
}

func (s Sandbox) writeMarker(ctx context.Context) error {
	path, err := markerPath(ctx, s.repo(), s.Name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

func (s Sandbox) removeMarker(ctx context.Context) error {
	path, err := markerPath(ctx, s.repo(), s.Name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// hasMovedTo tells a move from a copy, which leaves the first folder in place.
func hasMovedTo(ctx context.Context, record registry.Record, candidate project.Project) bool {
	if record.Project == candidate.Dir {
		return false
	}
	if resolved, _ := filepath.EvalSymlinks(record.Project); resolved != candidate.Dir && !isGone(record.Project) {
		return false
	}
	path, err := markerPath(ctx, candidate.Repo(), record.Name)
	if err != nil {
		return false
	}
	_, err = os.Stat(path)
	return err == nil
}

func (s Sandbox) relocate(ctx context.Context, dir string) (Sandbox, error) {
	s.manager.notef("The project has moved from %s; %s follows it.", safetext.Line(s.Project), s.Name)
	err := s.locked(ctx, func(current Sandbox) error {
		s = current
		if err := s.manager.moveLogins(ctx, s.Project, dir); err != nil {
			return err
		}
		s.Project = dir
		if err := s.Driver.Relocate(ctx, s.Name, dir); err != nil {
			return err
		}
		if err := s.attachHost(ctx); err != nil {
			return err
		}
		return s.manager.registry().Put(s.Record)
	})
	return s, err
}
