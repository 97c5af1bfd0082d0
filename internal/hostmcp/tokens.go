package hostmcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"agentbox/internal/driver"
	"agentbox/internal/hostmcp/workspace"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
)

const (
	maxTokens = 1000
	// maxCopies bounds the VMs that an assistant can start.
	maxCopies    = 8
	discardLimit = 15 * time.Minute
)

// opened is the workspace behind a token.
type opened struct {
	workspace.Workspace
	sandbox sandbox.Sandbox
	// dir is the workspace's folder in the guest.
	dir    string
	author workspace.Author
	// copy is nil for the project's own sandbox.
	copy *sandbox.Throwaway
	// life ends when the token is given up, and users are its calls.
	life  context.Context
	end   context.CancelFunc
	users sync.WaitGroup

	// The server's lock guards these. uses tells a stale idle timer from the latest.
	busy, uses int
}

type tokenArgument struct {
	Token string `json:"workspaceToken" jsonschema:"the token from open_workspace"`
}

type openArguments struct {
	Name string `json:"workspaceName" jsonschema:"a name from list_workspaces"`
}

func (s *Server) openWorkspace(ctx context.Context, in openArguments) answer {
	file, err := s.store.Read()
	if err != nil {
		return failure("Error: %v", err)
	}
	w := file.Find(in.Name)
	if w == nil || !isFolder(w.Path) {
		return failure("Error: Invalid or unregistered workspace: %.200s", in.Name)
	}
	entry, err := s.open(ctx, *w)
	if err == nil {
		var token string
		if token, err = s.add(ctx, entry); err == nil {
			return answer{text: token}
		}
		s.logRelease(entry)
	}
	return failure("Error: Could not open workspace: %s\n%v", w.Name, err)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (s *Server) open(ctx context.Context, w workspace.Workspace) (entry *opened, err error) {
	if err := w.Check(); err != nil {
		return nil, err
	}
	entry = &opened{Workspace: w}
	if w.Path, err = workspace.Resolve(ctx, w.Path); err != nil {
		return nil, err
	}
	if w.Copy {
		if entry.copy, err = s.makeCopy(ctx, w.Path); err == nil {
			entry.sandbox = entry.copy.Sandbox
		}
	} else {
		// A client may give up on a first start, and finds it done when it asks again.
		ctx = s.life
		s.opening.Lock()
		defer s.opening.Unlock()
		entry.sandbox, err = s.manager.Create(ctx, w.Path, false)
	}
	if err != nil {
		return nil, err
	}
	entry.life, entry.end = context.WithCancel(s.life)
	inside, _ := filepath.Rel(entry.sandbox.Project, w.Path) // Resolve has put it in the project.
	entry.dir = path.Join(entry.sandbox.Workspace, inside)
	if entry.sandbox.Fresh {
		s.warn(s.setUp(ctx, entry))
	}
	if inside != "." {
		// Git has no folder that holds no committed file.
		s.warn(entry.sandbox.Guest().Run(ctx, driver.Command{Args: []string{"mkdir", "-p", "--", entry.dir}}))
	}
	name, email, err := project.Project{Dir: entry.sandbox.Project}.Identity(ctx)
	entry.author = workspace.Author{Name: name, Email: email}
	s.warn(err)
	return entry, nil
}

func (s *Server) makeCopy(ctx context.Context, path string) (*sandbox.Throwaway, error) {
	if s.countCopies(1) > maxCopies {
		s.countCopies(-1)
		return nil, fmt.Errorf("%d copies are open already; close one", maxCopies)
	}
	made, err := s.manager.CreateThrowaway(ctx, path)
	if err != nil {
		s.countCopies(-1)
		return nil, err
	}
	return &made, nil
}

func (s *Server) countCopies(change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies += change
	return s.copies
}

// setUp never approves a list of hosts. A copy has those of the project's sandbox.
func (s *Server) setUp(ctx context.Context, entry *opened) error {
	setup, err := entry.sandbox.ReadSetup(ctx)
	if err != nil {
		return err
	}
	if !setup.Approved && entry.copy == nil {
		return errors.New("the project asks for hosts; approve them, and run its setup, with: agentbox setup")
	}
	if setup.Script == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.commandTimeout)
	defer cancel()
	return entry.sandbox.RunSetup(ctx, setup, "", &safetext.Writer{To: s.manager.Notes})
}

func (s *Server) add(ctx context.Context, entry *opened) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(ctx.Err(), s.life.Err()); err != nil {
		return "", err
	}
	if len(s.tokens) >= maxTokens {
		return "", fmt.Errorf("%d tokens are open already; close some", maxTokens)
	}
	token := uuid.NewString()
	s.tokens[token] = entry
	s.expireWhenIdle(token, entry)
	return token, nil
}

// expireWhenIdle needs the lock.
func (s *Server) expireWhenIdle(token string, entry *opened) {
	if entry.busy > 0 || entry.Idle() == 0 {
		return
	}
	uses := entry.uses
	time.AfterFunc(entry.Idle(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.tokens[token] == entry && entry.uses == uses {
			s.take(token)
			s.working.Go(func() { s.logRelease(entry) })
		}
	})
}

// take needs the lock. It returns nil for an unknown token.
func (s *Server) take(token string) *opened {
	entry := s.tokens[token]
	delete(s.tokens, token)
	return entry
}

// using runs a call, during which its token cannot expire.
func (s *Server) using(ctx context.Context, token string, call func(context.Context, *opened) answer) answer {
	s.mu.Lock()
	entry := s.tokens[token]
	if entry != nil {
		entry.busy, entry.uses = entry.busy+1, entry.uses+1
		entry.users.Add(1)
	}
	s.mu.Unlock()
	if entry == nil {
		return failure("Error: Invalid or expired workspace token: %.100s", token)
	}
	defer entry.users.Done()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		entry.busy--
		s.expireWhenIdle(token, entry)
	}()
	if err := s.recheck(ctx, entry); err != nil {
		return failure("Error: %v", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(entry.life, cancel)()
	return call(ctx, entry)
}

// recheck makes what the user has taken away since count at once.
func (s *Server) recheck(ctx context.Context, entry *opened) error {
	file, err := s.store.Read()
	switch {
	case err != nil:
		return err
	case file.Find(entry.Name) == nil:
		return fmt.Errorf("the workspace %s is no longer registered", entry.Name)
	case !reflect.DeepEqual(*file.Find(entry.Name), entry.Workspace):
		return fmt.Errorf("the workspace %s has been changed; open it again", entry.Name)
	case entry.copy != nil:
		if err := entry.sandbox.FollowRules(ctx); err != nil {
			return err
		}
	}
	return entry.sandbox.Regate(ctx, false)
}

func (s *Server) closeWorkspace(_ context.Context, in tokenArgument) answer {
	s.mu.Lock()
	entry := s.take(in.Token)
	s.mu.Unlock()
	if entry == nil {
		return failure("Error: Invalid workspace token: %.100s", in.Token)
	}
	saved, err := s.release(entry)
	if err != nil {
		return failure("Error: %v", err)
	}
	return answer{text: strings.TrimSpace("Workspace token closed: " + in.Token + "\n" + saved)}
}

// release ends a token's calls, and removes its copy. It says which commits it saved.
func (s *Server) release(entry *opened) (saved string, err error) {
	entry.end()
	entry.users.Wait()
	if entry.copy == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.life), discardLimit)
	defer cancel()
	refs, err := entry.copy.Discard(ctx)
	if len(refs) > 0 {
		saved = "The copy's commits are saved in the project as: " + safetext.Line(strings.Join(refs, " ")) + "\n"
		s.notef("%s", strings.TrimSpace(saved))
	}
	if err != nil {
		return saved, err // It is kept, and so still counts.
	}
	s.countCopies(-1)
	return saved + "The copy is gone, with any files that were not committed.", nil
}

func (s *Server) logRelease(entry *opened) {
	_, err := s.release(entry)
	s.warn(err)
}
