package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/kballard/go-shellquote"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

// Session is a shell in the guest that outlives its terminal.
type Session struct {
	guestconf.Session
	Attached bool `json:"attached"`
}

// Place says where a command runs. The zero value is the clone.
type Place struct {
	// Branch asks for that branch's own work tree.
	Branch string
	// Keep asks for a session: a detached one of that place if Resume is set, else a new one.
	Keep, Resume bool
	// Session asks for that session, even if another terminal has it.
	Session int
}

// EnterAt is Enter, at a place.
func (s Sandbox) EnterAt(ctx context.Context, place Place, command driver.Command) (int, error) {
	if err := s.ready(ctx); err != nil {
		return 0, err
	}
	enter := []string{guestconf.Binary, "enter"}
	if place.Branch != "" {
		enter = append(enter, "--branch="+place.Branch)
	}
	if place.Keep {
		id, release, err := s.takeSession(ctx, place)
		if err != nil {
			return 0, err
		}
		defer release()
		if id != 0 {
			enter = append(enter, "--session="+strconv.Itoa(id))
		}
	}
	command.Args = slices.Concat(enter, []string{"--"}, command.Args)
	return s.Guest().Exec(ctx, command)
}

// takeSession returns 0 if the guest cannot keep one. The user needs a shell to mend that.
func (s Sandbox) takeSession(ctx context.Context, place Place) (id int, release func(), err error) {
	const unkept = "this shell will end with its terminal"
	found, err := s.askActivity(ctx, glanceLimit)
	switch {
	case err != nil && (place.Session != 0 || ctx.Err() != nil):
		return 0, nil, err
	case err != nil:
		s.manager.warnf("%s: %s\nTry: agentbox update", unkept, safetext.Block(err.Error()))
		return 0, func() {}, nil
	case !found.CanKeep && place.Session == 0:
		s.manager.warnf("%s, since the sandbox lacks dtach\nAllow its package mirror, then run in it: sudo apt-get update && sudo apt-get install dtach", unkept)
		return 0, func() {}, nil
	}
	unlock, err := s.lockSessions(ctx)
	if err != nil {
		return 0, nil, err
	}
	defer unlock()
	if id, err = s.chooseSession(place, s.sessions(found), found.Agents); err != nil {
		return 0, nil, err
	}
	attachment := s.attachment(id)
	return id, func() { _ = attachment.Close() }, attachment.RLock()
}

func (s Sandbox) chooseSession(place Place, sessions []Session, agents []guestconf.Agent) (int, error) {
	numbered := func(id int) func(Session) bool { return func(s Session) bool { return s.ID == id } }
	wanted := numbered(place.Session)
	if place.Session == 0 {
		wanted = func(session Session) bool {
			// A wrapper's own --branch takes an agent away from where its shell is.
			hasAgent := slices.ContainsFunc(agents, func(a guestconf.Agent) bool { return a.Session == session.ID && a.Branch == place.Branch })
			return place.Resume && !session.Attached && (session.Branch == place.Branch || place.Branch != "" && hasAgent)
		}
	}
	if i := slices.IndexFunc(sessions, wanted); i >= 0 {
		s.manager.notef("Reattaching to session %d (%.40s).", sessions[i].ID, safetext.Line(sessions[i].Program))
		return sessions[i].ID, nil
	}
	if place.Session != 0 {
		return 0, fmt.Errorf("%s has no session %d\nList them with: agentbox status", s.Name, place.Session)
	}
	if i := slices.IndexFunc(sessions, func(s Session) bool { return !s.Attached }); i >= 0 {
		s.manager.notef("Session %d (%.40s) has no terminal. Return to it with: %s", sessions[i].ID, safetext.Line(sessions[i].Program),
			shellquote.Join("agentbox", "open", "--session", strconv.Itoa(sessions[i].ID)))
	}
	for id := 1; id <= guestconf.MaxSession; id++ {
		// Another terminal may be starting one that the guest has not listed yet.
		if !slices.ContainsFunc(sessions, numbered(id)) && !s.isAttached(id) {
			return id, nil
		}
	}
	return 0, fmt.Errorf("%s has %d sessions\nEnd them all with: agentbox stop", s.Name, guestconf.MaxSession)
}

// attachment is the lock that a session's terminals share. The host keeps it,
// since a guest may not learn that a terminal has gone.
func (s Sandbox) attachment(id int) *flock.Flock {
	return flock.New(filepath.Join(s.terminalsDir(), strconv.Itoa(id)+".lock"))
}

func (s Sandbox) terminalsDir() string { return filepath.Join(s.manager.stateDir(s.Name), "terminals") }

// lockSessions keeps one command's look at the attachments from misleading another.
func (s Sandbox) lockSessions(ctx context.Context) (unlock func(), err error) {
	return statefile.Lock(ctx, filepath.Join(s.terminalsDir(), "choice.lock"), nil)
}

func (s Sandbox) isAttached(id int) bool {
	probe := flock.New(s.attachment(id).Path(), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryLock()
	return err == nil && !free
}

func (s Sandbox) sessions(found guestconf.Activity) []Session {
	sessions := make([]Session, len(found.Sessions))
	for i, session := range found.Sessions {
		sessions[i] = Session{Session: session, Attached: s.isAttached(session.ID)}
	}
	return sessions
}

func (s Sandbox) askActivity(ctx context.Context, limit time.Duration) (guestconf.Activity, error) {
	return askTool(ctx, s, "sessions", limit, guestconf.DecodeActivity)
}

// addActivity fills in a running guest's sessions and agents.
func (s Sandbox) addActivity(ctx context.Context, status *Status) error {
	found, err := s.askActivity(ctx, glanceLimit)
	if err != nil {
		return err
	}
	unlock, err := s.lockSessions(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	status.Sessions, status.Agents = s.sessions(found), append(status.Agents, found.Agents...)
	return nil
}

// Agents lists the agents that a stop would end. It does not let a guest hold off one for long.
func (s Sandbox) Agents(ctx context.Context) ([]guestconf.Agent, error) {
	const limit = 10 * time.Second
	machine, err := s.Driver.Inspect(ctx, s.Name)
	if err != nil || machine.State != driver.Running || !s.Ready {
		return nil, err
	}
	found, err := s.askActivity(ctx, limit)
	return found.Agents, err
}
