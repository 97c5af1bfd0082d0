package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/jobs"
	"agentbox/internal/safetext"
	"agentbox/internal/serve"
	"agentbox/internal/statefile"
)

const (
	servingVersion  = 1
	serverStartTime = 2 * time.Minute
)

// ErrNotServing is the error of a command that needs the server.
var ErrNotServing = errors.New("no server is running\nStart one with: agentbox serve")

// Server is what a sandbox serves.
type Server struct {
	API bool `json:"api"`
	MCP bool `json:"mcp"`
	// Port is on the host's loopback. It is 0 without API and MCP.
	Port uint16 `json:"port"`
	// Telegram and Cron are their files on the host, if they are on.
	Telegram string `json:"telegram"`
	Cron     string `json:"cron"`
	Restarts int    `json:"restarts"`
}

// Tokens admit the clients of each surface.
type Tokens struct {
	API string `json:"api"`
	MCP string `json:"mcp"`
}

// serving is the host's record of the latest server.
type serving struct {
	Version int    `json:"version"`
	Server  Server `json:"server"`
	// Tokens outlast the server, so that its clients keep working after a restart.
	Tokens Tokens        `json:"tokens"`
	Grace  time.Duration `json:"grace_ns,omitempty"`
	// CronEnv holds the settings that a job fired by hand shares with the scheduled ones.
	CronEnv []string `json:"cron_env,omitempty"`
	// Rule and Port are open for the server alone. Each is recorded before it is opened.
	Rule string      `json:"rule,omitempty"`
	Port driver.Port `json:"port,omitzero"`
}

func (s Sandbox) servingFile() string {
	return filepath.Join(s.manager.stateDir(s.Name), "serving.json")
}

func (s Sandbox) readServing() (serving, error) {
	return statefile.ReadOr(s.servingFile(), servingVersion, serving{Version: servingVersion})
}

// LastServer is the server that runs, or ran last.
func (s Sandbox) LastServer() (Server, error) {
	record, err := s.readServing()
	return record.Server, err
}

// ServeOptions describe a server to start.
type ServeOptions struct {
	Server
	Spec jobs.Spec
	// Tokens replace the stored ones where they are set. NewTokens draws the others anew.
	Tokens    Tokens
	NewTokens bool
	// Needs, unless it is nil, is allowed for as long as the server runs.
	Needs *allowlist.Rule
	// Grace is how long the server lets its runs go on when it is stopped.
	Grace time.Duration
}

// Serve leaves a server running in the guest, which restarts it after a crash.
func (s Sandbox) Serve(ctx context.Context, options ServeOptions) (tokens Tokens, err error) {
	if err := s.ready(ctx); err != nil {
		return tokens, err
	}
	err = s.locked(ctx, func(s Sandbox) error {
		defer activity.Step(ctx, "Starting the server")()
		if err := s.requireServer(ctx); err == nil {
			return fmt.Errorf("%s is serving already\nSee it with agentbox status, or end it with: agentbox serve --stop", s.Name)
		} else if !errors.Is(err, ErrNotServing) {
			return err
		}
		if tokens, err = s.startServer(ctx, options); err != nil {
			return collect(err, s.stopServer(context.WithoutCancel(ctx)))
		}
		return nil
	})
	return tokens, err
}

func (s Sandbox) startServer(ctx context.Context, options ServeOptions) (Tokens, error) {
	ctx, cancel := context.WithTimeout(ctx, serverStartTime)
	defer cancel()
	record, err := s.readServing()
	if err != nil {
		return Tokens{}, err
	}
	if options.NewTokens {
		record.Tokens = Tokens{}
	}
	record.Tokens = Tokens{API: cmp.Or(record.Tokens.API, rand.Text()), MCP: cmp.Or(record.Tokens.MCP, rand.Text())}
	tokens := Tokens{API: cmp.Or(options.Tokens.API, record.Tokens.API), MCP: cmp.Or(options.Tokens.MCP, record.Tokens.MCP)}
	record.Server, record.Grace, record.CronEnv = options.Server, options.Grace, serve.Environment(options.Spec.Env).ForCron()
	if record.Rule, err = s.lackedRule(ctx, options.Needs); err != nil {
		return tokens, err
	}
	if err := statefile.Write(s.servingFile(), record); err != nil {
		return tokens, err
	}
	if record.Rule != "" {
		if err := s.Driver.Allow(ctx, s.Name, *options.Needs, false); err != nil {
			return tokens, err
		}
	}
	options.Spec.Env = append(options.Spec.Env, serve.Variable("API_MODE_TOKEN")+"="+tokens.API, serve.Variable("MCP_MODE_TOKEN")+"="+tokens.MCP)
	job, err := askJob[jobs.Job](ctx, s, options.Spec, "start")
	if err != nil || options.Port == 0 {
		return tokens, err
	}
	if job.Port == 0 {
		return tokens, errors.New("the server named no port")
	}
	record.Port = driver.Port{Host: options.Port, Guest: job.Port}
	if err := statefile.Write(s.servingFile(), record); err != nil {
		return tokens, err
	}
	if err := s.Driver.Publish(ctx, s.Name, record.Port); err != nil {
		return tokens, fmt.Errorf("%w\nChoose another port with --port", err)
	}
	return tokens, nil
}

// lackedRule is empty for a rule that the user has added, which must outlast the server.
func (s Sandbox) lackedRule(ctx context.Context, needed *allowlist.Rule) (string, error) {
	if needed == nil {
		return "", nil
	}
	rules, err := s.Driver.Rules(ctx, s.Name)
	if err != nil || hasRule(rules, *needed) {
		return "", err
	}
	return needed.String(), nil
}

// requireServer asks the running guest. The caller holds the lock.
func (s Sandbox) requireServer(ctx context.Context) error {
	listing, err := s.listJobs(ctx)
	if err == nil {
		_, err = s.serverIn(ctx, listing)
	}
	return err
}

// serverIn also closes up behind a server that has gone.
func (s Sandbox) serverIn(ctx context.Context, listing jobs.Listing) (Server, error) {
	if i := slices.IndexFunc(listing.Jobs, isServer); i >= 0 && listing.Jobs[i].State == jobs.Running {
		server, err := s.LastServer()
		server.Restarts = listing.Jobs[i].Restarts
		return server, err
	}
	return Server{}, cmp.Or(s.closeServing(ctx, true), ErrNotServing)
}

// closeServing takes back what was opened for the server. A port can be
// withdrawn only while the VM is up, so that may be left for its next start.
func (s Sandbox) closeServing(ctx context.Context, isUp bool) error {
	record, err := s.readServing()
	if err != nil || record.Rule == "" && record.Port.Host == 0 {
		return err
	}
	if record.Rule != "" {
		rule, err := allowlist.Parse(record.Rule)
		if err == nil {
			_, err = s.Revoke(ctx, rule)
		}
		if err != nil {
			return fmt.Errorf("take back the server's rule %s: %w", safetext.Line(record.Rule), err)
		}
		record.Rule = ""
	}
	if isUp {
		ports, err := s.Driver.Ports(ctx, s.Name)
		if slices.Contains(ports, record.Port) {
			err = s.Driver.Unpublish(ctx, s.Name, record.Port)
		}
		if err != nil {
			return err
		}
		record.Port = driver.Port{}
	}
	return statefile.Write(s.servingFile(), record)
}

func (s Sandbox) stopServer(ctx context.Context) error {
	return collect(s.StopJob(ctx, jobs.ServerID), s.closeServing(ctx, true))
}

// StopServing lets the server's runs finish for a while, and then ends it.
// It closes what was opened for the server whatever the guest says.
func (s Sandbox) StopServing(ctx context.Context) error {
	return s.locked(ctx, func(s Sandbox) error {
		machine, err := s.inspect(ctx)
		if err != nil {
			return err
		}
		if machine.State != driver.Running {
			return cmp.Or(s.closeServing(ctx, false), ErrNotServing)
		}
		if err := s.requireServer(ctx); errors.Is(err, ErrNotServing) {
			return err
		}
		return s.stopServer(ctx)
	})
}

// ReplaceServerFiles gives the running server new copies of its files.
func (s Sandbox) ReplaceServerFiles(ctx context.Context, files ...jobs.File) error {
	return s.locked(ctx, func(s Sandbox) error {
		if err := s.requireRunning(ctx); err != nil {
			return err
		}
		if err := s.requireServer(ctx); err != nil {
			return err
		}
		return s.job(ctx, jobs.Spec{Files: files}, ignore, "place")
	})
}

// FollowServer copies the log of the latest server until that has ended.
func (s Sandbox) FollowServer(ctx context.Context, log io.Writer) error {
	if err := s.requireRunning(ctx); err != nil {
		return err
	}
	listing, err := s.listJobs(ctx)
	if err != nil || !slices.ContainsFunc(listing.Jobs, isServer) {
		return cmp.Or(err, ErrNotServing)
	}
	err = s.job(ctx, jobs.Spec{}, func(r io.Reader) error {
		_, err := io.Copy(log, r)
		return err
	}, "log", jobs.ServerID)
	if err == nil {
		listing, err = s.listJobs(ctx)
	}
	if err == nil && serverFailed(listing) {
		return errors.New("the server has failed")
	}
	return err
}

func serverFailed(listing jobs.Listing) bool {
	return slices.ContainsFunc(listing.Jobs, func(job jobs.Job) bool { return isServer(job) && job.State == jobs.Ended && job.ExitCode != 0 })
}
