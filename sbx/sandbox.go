package sbx

import (
	"context"
	"errors"
	"fmt"
	"os"

	"agentbox/registry"
)

// Sandbox is one sandbox, which need not exist. Nothing that it does reaches
// another, and every method refuses a name that is empty or not valid.
type Sandbox struct {
	client *Client
	name   string
}

// Sandbox returns the sandbox of that name.
func (c *Client) Sandbox(name string) Sandbox { return Sandbox{c, name} }

// check stands before every call: before 0.51, --sandbox "" means every sandbox.
func (s Sandbox) check() error { return registry.CheckName(s.name) }

func (s Sandbox) do(ctx context.Context, args ...string) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.client.do(ctx, args...)
}

// The statuses that sbx documents. Any other is that of an unresponsive guest.
const (
	Running = "running"
	Stopped = "stopped"
)

// Info is a row of the list of sandboxes.
type Info struct {
	Name       string   `json:"name"`
	Status     string   `json:"status"`
	Workspaces []string `json:"workspaces"`
}

// List returns every sandbox of this user.
func (c *Client) List(ctx context.Context) ([]Info, error) {
	return queryList[Info](ctx, c, "sandboxes", "ls")
}

// Info returns the sandbox's row, or ErrNotFound.
func (s Sandbox) Info(ctx context.Context) (Info, error) {
	if err := s.check(); err != nil {
		return Info{}, err
	}
	rows, err := s.client.List(ctx)
	if err != nil {
		return Info{}, err
	}
	for _, row := range rows {
		if row.Name == s.name {
			return row, nil
		}
	}
	// The list has been seen to come back empty while sandboxes existed.
	found, err := query[struct {
		Name      string `json:"name"`
		State     string `json:"state"`
		Workspace string `json:"workspace"`
	}](ctx, s.client, "inspect", s.name)
	switch {
	case errors.Is(err, errRefused), err == nil && found.Name != s.name:
		return Info{}, ErrNotFound
	case err != nil:
		return Info{}, err
	}
	return Info{Name: found.Name, Status: found.State, Workspaces: []string{found.Workspace}}, nil
}

// Stop keeps the sandbox's files. It succeeds on one that is stopped or absent.
func (s Sandbox) Stop(ctx context.Context) error {
	failure := s.do(ctx, "stop", s.name)
	if failure != nil && !errors.Is(failure, errRefused) && !errors.Is(failure, ErrNotFound) {
		return failure
	}
	info, err := s.Info(ctx)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && info.Status == Stopped:
		return nil
	case err != nil || failure != nil:
		return errors.Join(failure, err)
	}
	return fmt.Errorf("sbx stop reported success, but %s is still up", s.name)
}

// Remove stops and deletes the sandbox, and succeeds only if it is then gone.
// Given a terminal, it leaves sbx to ask its own question there.
func (s Sandbox) Remove(ctx context.Context, terminal *os.File) error {
	if _, err := s.Info(ctx); errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	// After this, --force has no open session to override.
	if err := s.Stop(ctx); err != nil {
		return err
	}
	var failure error
	if terminal == nil {
		failure = s.do(ctx, "rm", "--force", s.name)
	} else {
		asking := s.client.command(ctx, []string{"rm", s.name})
		asking.Stdin, asking.Stdout, asking.Stderr = terminal, terminal, terminal
		_ = asking.Run() // A No exits with 0 before 0.45, and sbx has shown any error.
	}
	_, err := s.Info(ctx)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil || failure != nil:
		return errors.Join(failure, err)
	}
	return fmt.Errorf("sbx did not delete %s", s.name)
}
