package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/jobs"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/registry"
)

// Incomplete is the state of a sandbox that is half made or half removed.
const Incomplete driver.State = "incomplete"

// Unknown is the state of a sandbox whose backend did not answer.
const Unknown driver.State = "unknown"

// Row is a sandbox in the list of all.
type Row struct {
	Name       string       `json:"name"`
	State      driver.State `json:"state"`
	Backend    string       `json:"backend"`
	Registered bool         `json:"registered"`
	Project    string       `json:"project"`
	// Stale says that the registered project's folder is gone.
	Stale bool `json:"stale"`
}

// List returns every machine and every record, by name. With an error it
// returns the rows that it could read.
func (m *Manager) List(ctx context.Context) ([]Row, error) {
	records, failure := m.registry().List()
	rows := make([]Row, len(records))
	for i, record := range records {
		rows[i] = Row{
			Name: record.Name, State: Unknown, Backend: record.Backend, Registered: true,
			Project: record.Project, Stale: record.Kind == registry.Project && isGone(record.Project),
		}
	}
	for _, backend := range m.Drivers {
		machines, err := backend.List(ctx)
		if err != nil {
			failure = collect(failure, err)
			continue
		}
		states := make(map[string]driver.State, len(machines))
		for _, machine := range machines {
			states[machine.Name] = machine.State
		}
		for i, record := range records {
			if record.Backend == backend.Name() {
				rows[i].State = stateOf(record, cmp.Or(states[record.Name], driver.Absent))
				delete(states, record.Name)
			}
		}
		for name, state := range states {
			rows = append(rows, Row{Name: name, State: state, Backend: backend.Name()})
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Name, b.Name) })
	return rows, failure
}

func stateOf(record registry.Record, machine driver.State) driver.State {
	if !record.Ready {
		return Incomplete
	}
	return machine
}

// Status is one sandbox and its Git state.
type Status struct {
	Row
	Template   string `json:"template"`
	Emulated   bool   `json:"emulated"`
	KVMFailure string `json:"kvm_failure,omitempty"`
	// HostBranch and GuestBranch are empty when detached or unknown.
	HostBranch  string `json:"host_branch"`
	GuestBranch string `json:"guest_branch"`
	// Checked says that the guest was asked. Otherwise Unmerged is as of the
	// last fetch, and Unsaved is unknown.
	Checked  bool              `json:"checked"`
	Unmerged []UnmergedBranch  `json:"unmerged"`
	Unsaved  []string          `json:"unsaved"`
	Sessions []Session         `json:"sessions"`
	Agents   []guestconf.Agent `json:"agents"`
	// Server is nil if none is running.
	Server *Server `json:"server"`
	// ServerFailed says that the last server ended with an error.
	ServerFailed bool               `json:"server_failed"`
	Runs         []jobs.Job         `json:"runs"`
	FailedCron   []jobs.CronFailure `json:"failed_cron_jobs"`
}

// UnmergedBranch is a guest's branch with commits that the host has not taken.
type UnmergedBranch struct {
	Branch  string `json:"branch"`
	Commits int    `json:"commits"`
}

// Status never starts the VM, and gives up soon on one that is slow.
func (s Sandbox) Status(ctx context.Context) (Status, error) {
	machine, err := s.Driver.Inspect(ctx, s.Name)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Row:      Row{Name: s.Name, State: stateOf(s.Record, machine.State), Backend: s.Backend, Registered: true, Project: s.Project},
		Template: s.Template, Emulated: machine.Emulated, KVMFailure: machine.KVMFailure,
		Unmerged: []UnmergedBranch{}, Unsaved: []string{}, Sessions: []Session{}, Agents: []guestconf.Agent{},
		Runs: []jobs.Job{}, FailedCron: []jobs.CronFailure{},
	}
	status.HostBranch, _ = project.Project{Dir: s.Project}.Branch(ctx) // No branch is a state to show.
	if status.State == driver.Running {
		if err := s.askGuest(ctx, &status); err != nil {
			s.manager.warnf("the guest's Git state could not be read: %s", safetext.Block(err.Error()))
		} else if err := collect(s.addActivity(ctx, &status), s.addJobs(ctx, &status)); err != nil {
			s.manager.warnf("%s", safetext.Block(err.Error()))
		}
	}
	unmerged, err := s.Review().Unmerged(ctx)
	for _, branch := range unmerged {
		status.Unmerged = append(status.Unmerged, UnmergedBranch{Branch: branch.Name, Commits: branch.Commits})
	}
	return status, err
}

func (s Sandbox) askGuest(ctx context.Context, status *Status) error {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	if _, err := s.Fetch(ctx); err != nil {
		return err
	}
	report, err := s.report(ctx)
	if err == nil {
		status.Checked, status.GuestBranch, status.Unsaved = true, report.Branch, s.unsaved(ctx, report)
	}
	return err
}

func (s Sandbox) addJobs(ctx context.Context, status *Status) error {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	return s.locked(ctx, func(s Sandbox) error {
		listing, err := s.listJobs(ctx)
		if err != nil {
			return err
		}
		if server, err := s.serverIn(ctx, listing); err == nil {
			status.Server = &server
		} else if !errors.Is(err, ErrNotServing) {
			return err
		}
		status.ServerFailed = serverFailed(listing)
		status.Runs = append(status.Runs, slices.DeleteFunc(listing.Jobs, isServer)...)
		status.FailedCron = append(status.FailedCron, listing.FailedCron...)
		if listing.Warning != "" {
			return errors.New(listing.Warning)
		}
		return nil
	})
}
