package logins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"agentbox/allowlist"
	"agentbox/internal/statefile"
)

const storeVersion = 1

// AllProjects is the project of a login that serves every sandbox.
const AllProjects = ""

// ErrNoLogin says that no stored login serves the agent in that project.
var ErrNoLogin = errors.New("no login is stored on the host")

// Login is a credential and what it serves.
type Login struct {
	Agent      Agent
	Project    string // a project's absolute path, or AllProjects
	Credential Credential
}

// Store is the logins in Dir. Each call reads them anew, so a change reaches
// running sandboxes at once.
type Store struct{ Dir string }

type storeRecord struct {
	Version int           `json:"version"`
	Logins  []storedLogin `json:"logins"`
}

type storedLogin struct {
	Agent   Agent  `json:"agent"`
	Project string `json:"project"`
	Secret  string `json:"secret"`
}

func (s Store) path() string { return filepath.Join(s.Dir, "logins.json") }

// List returns every login, ordered by project and agent.
func (s Store) List() ([]Login, error) {
	record, err := statefile.Read[storeRecord](s.path(), storeVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	logins := make([]Login, len(record.Logins))
	for i, stored := range record.Logins {
		logins[i] = Login{Agent: stored.Agent, Project: stored.Project, Credential: newCredential(stored.Secret)}
		if problem := logins[i].check(); err == nil && problem != nil {
			err = fmt.Errorf("%s is damaged: %w", s.path(), problem)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored logins: %w\nmend the file, or delete it and log in again with: agentbox login claude|codex", err)
	}
	return logins, nil
}

func (l Login) check() error {
	switch {
	case l.Agent != Claude && l.Agent != Codex:
		return errors.New("a login is for neither claude nor codex")
	case l.Project != AllProjects && (!filepath.IsAbs(l.Project) || !utf8.ValidString(l.Project)):
		return errors.New("a login's project is not an absolute path in UTF-8")
	}
	return checkSecret(l.Agent, l.Credential.Reveal())
}

// Find returns the project's own login, or else the one for all projects, or ErrNoLogin.
func (s Store) Find(agent Agent, project string) (Login, error) {
	logins, err := s.List()
	if err != nil {
		return Login{}, err
	}
	for _, scope := range []string{project, AllProjects} {
		if index := slices.IndexFunc(logins, serves(agent, scope)); index >= 0 {
			return logins[index], nil
		}
	}
	return Login{}, ErrNoLogin
}

func serves(agent Agent, project string) func(Login) bool {
	return func(l Login) bool { return l.Agent == agent && l.Project == project }
}

// Withheld returns the hosts that leave the project's default allowlist because
// the gateway serves their agent: all of them, if the logins cannot be read.
func (s Store) Withheld(project string) []allowlist.Rule {
	var hosts []allowlist.Rule
	for _, agent := range []Agent{Claude, Codex} {
		if _, err := s.Find(agent, project); !errors.Is(err, ErrNoLogin) {
			hosts = append(hosts, agent.Hosts()...)
		}
	}
	return hosts
}

// Save stores a login, in place of any for the same agent and project.
func (s Store) Save(ctx context.Context, login Login) error {
	return s.update(ctx, func(logins []Login) []Login {
		return append(slices.DeleteFunc(logins, serves(login.Agent, login.Project)), login)
	})
}

// Remove reports whether exactly this login was stored. Another may still serve the project.
func (s Store) Remove(ctx context.Context, agent Agent, project string) (bool, error) {
	var found bool
	err := s.update(ctx, func(logins []Login) []Login {
		found = slices.ContainsFunc(logins, serves(agent, project))
		return slices.DeleteFunc(logins, serves(agent, project))
	})
	return found && err == nil, err
}

func (s Store) update(ctx context.Context, change func([]Login) []Login) error {
	unlock, err := statefile.Lock(ctx, filepath.Join(s.Dir, "logins.lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	logins, err := s.List()
	if err != nil {
		return err
	}
	logins = change(logins)
	slices.SortFunc(logins, func(a, b Login) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Agent, b.Agent))
	})
	record := storeRecord{Version: storeVersion, Logins: make([]storedLogin, len(logins))}
	for i, login := range logins {
		if err := login.check(); err != nil {
			return err
		}
		record.Logins[i] = storedLogin{Agent: login.Agent, Project: login.Project, Secret: login.Credential.Reveal()}
	}
	return statefile.Write(s.path(), record)
}
