package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/homefiles"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/secrets"
	"agentbox/internal/statefile"
)

const overridesFile, overridesVersion = "allowed-secrets.json", 1

// overrides are the secret-looking files that the user has let a guest read.
type overrides struct {
	Version int      `json:"version"`
	Project string   `json:"project"`
	Paths   []string `json:"paths"`
}

// Regate runs the secret gate again if the guest reads the live project
// folder, where a secret can appear at any time.
func (s Sandbox) Regate(ctx context.Context, allowSecrets bool) error {
	if !s.Driver.Capabilities().LiveMount {
		return nil
	}
	return s.gate(ctx, allowSecrets)
}

func (s Sandbox) gate(ctx context.Context, allowSecrets bool, inSubmodules ...secrets.Finding) error {
	report, err := secrets.Scan(ctx, s.repo(), secrets.Options{LiveMount: s.Driver.Capabilities().LiveMount, SkipHistory: s.Ready})
	if err != nil {
		return fmt.Errorf("look for secrets: %w", err)
	}
	for _, finding := range inSubmodules {
		if !slices.ContainsFunc(report.Findings, func(f secrets.Finding) bool { return f.Path == finding.Path }) {
			report.Findings = append(report.Findings, finding)
		}
	}
	return s.admit(report, s.secretsFix(), allowSecrets)
}

// gatedHome reads the user's home files, and refuses secrets among them.
func (s Sandbox) gatedHome(allowSecrets bool) (homefiles.Files, error) {
	dir := s.manager.Dirs.Home()
	home, err := homefiles.Read(dir)
	if err != nil {
		return nil, err
	}
	return home, s.admit(secrets.Report{Findings: home.Secrets(dir)}, "Every sandbox gets the files in that folder. Move them out of it", allowSecrets)
}

// admit refuses the findings that the user has not accepted, now or before.
func (s Sandbox) admit(report secrets.Report, fix string, allowSecrets bool) error {
	path := filepath.Join(s.manager.stateDir(s.Name), overridesFile)
	allowed, err := statefile.Read[overrides](path, overridesVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if allowed.Project != s.Project {
		allowed = overrides{Version: overridesVersion, Project: s.Project}
	}
	slices.Sort(allowed.Paths)
	var list strings.Builder
	var fresh []string
	for _, finding := range report.Findings {
		shown := safetext.Line(finding.Path)
		if _, known := slices.BinarySearch(allowed.Paths, shown); !known {
			fresh = append(fresh, shown)
			fmt.Fprintf(&list, "\n  %s (%s): %s", shown, finding.Status, safetext.Line(finding.Reason))
		}
	}
	if len(fresh) > 0 && !allowSecrets {
		return fmt.Errorf("these files look like secrets:%s\n%s, or accept them with --allow-secrets", list.String(), fix)
	}
	if len(report.History) > 0 {
		s.manager.warnf("the guest can read the history, which holds secret-looking files: %s", project.Few(report.History))
	}
	if report.HistoryPartial {
		s.manager.warnf("the history is long, and only its newest part was searched for secrets")
	}
	if len(fresh) == 0 {
		return nil
	}
	s.manager.warnf("accepted, though they look like secrets:%s", list.String())
	allowed.Paths = append(allowed.Paths, fresh...)
	return statefile.Write(path, allowed)
}

func (s Sandbox) secretsFix() string {
	if s.Driver.Capabilities().LiveMount {
		return "The guest can read the whole folder, ignored files too. Move them out of it"
	}
	return "Add them to .gitignore (after git rm --cached FILE and a commit, if tracked)"
}
