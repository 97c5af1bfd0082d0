package terminals

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/guestconf"
	"agentbox/internal/logins"
	"agentbox/internal/statefile"
)

const (
	agentsFolder = "agents"
	agentVersion = 1
)

// agentRecord is stored under its process's id.
type agentRecord struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Dir     string `json:"dir"`
	Session int    `json:"session"`
	// Started tells the process from a later one with its id.
	Started string `json:"started"`
}

// NoteAgent records that this process is about to become an agent in dir.
func (k Keeper) NoteAgent(name logins.Agent, dir string) error {
	pid := strconv.Itoa(os.Getpid())
	self, err := readProcess(pid)
	if err != nil {
		return err
	}
	k.liveAgents() // so that a server's records do not pile up
	session, _ := strconv.Atoi(os.Getenv(sessionVariable))
	return statefile.Write(filepath.Join(k.Dir, agentsFolder, pid),
		agentRecord{Version: agentVersion, Name: string(name), Dir: dir, Session: session, Started: self.started})
}

// liveAgents deletes the records of the others.
func (k Keeper) liveAgents() []agentRecord {
	var live []agentRecord
	files, _ := filepath.Glob(filepath.Join(k.Dir, agentsFolder, "[0-9]*"))
	for _, file := range files {
		record, err := statefile.Read[agentRecord](file, agentVersion)
		if err != nil {
			continue
		}
		if found, err := readProcess(filepath.Base(file)); err == nil && found.started == record.Started {
			live = append(live, record)
		} else {
			_ = os.Remove(file)
		}
	}
	return live
}

// Activity lists the sessions by number, and the agents.
func (k Keeper) Activity(ctx context.Context) (guestconf.Activity, error) {
	_, missing := exec.LookPath("dtach")
	activity := guestconf.Activity{Version: guestconf.ActivityVersion, CanKeep: missing == nil}
	entries, err := os.ReadDir(k.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return activity, err
	}
	for _, record := range k.liveAgents() {
		// An agent may work outside any repository.
		branch, _ := git.Repo{Dir: record.Dir}.Output(ctx, "branch", "--show-current")
		activity.Agents = append(activity.Agents, guestconf.Agent{Name: record.Name, Branch: branch, Session: record.Session})
	}
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil || !k.Alive(ctx, id) {
			continue
		}
		branch, _ := os.ReadFile(filepath.Join(k.folder(id), branchFile))
		session := guestconf.Session{ID: id, Branch: string(branch), Program: k.foreground(id)}
		activity.Sessions = append(activity.Sessions, session)
		// One that was started without its wrapper has no record.
		isAgent := slices.Contains([]logins.Agent{logins.Claude, logins.Codex}, logins.Agent(session.Program))
		if isAgent && !slices.ContainsFunc(activity.Agents, func(a guestconf.Agent) bool { return a.Session == id }) {
			activity.Agents = append(activity.Agents, guestconf.Agent{Name: session.Program, Session: id})
		}
	}
	slices.SortFunc(activity.Sessions, func(a, b guestconf.Session) int { return a.ID - b.ID })
	return activity, nil
}

// foreground is empty if the program has just ended, or not yet begun.
func (k Keeper) foreground(id int) string {
	pid, _ := readNumber(filepath.Join(k.folder(id), pidFile))
	held, _ := readProcess(strconv.Itoa(pid))
	leader, _ := readProcess(held.foregroundGroup)
	return leader.name
}

type process struct{ name, foregroundGroup, started string }

// readProcess reads /proc/PID/stat, whose fields proc_pid_stat(5) numbers.
func readProcess(pid string) (process, error) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return process{}, err
	}
	const state, foregroundGroup, started = 3, 8, 22
	text := string(stat)
	opening, closing := strings.Index(text, "("), strings.LastIndex(text, ")")
	fields := strings.Fields(text[closing+1:])
	if opening < 0 || closing < opening || len(fields) <= started-state || fields[0] == "Z" {
		return process{}, fmt.Errorf("there is no process %s", pid)
	}
	return process{name: text[opening+1 : closing], foregroundGroup: fields[foregroundGroup-state], started: fields[started-state]}, nil
}
