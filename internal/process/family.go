package process

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	tagVariable = "AGENTBOX_RUN_ID="
	killRounds  = 200
)

// TagEntry is the environment entry that marks a process and its descendants.
func TagEntry(tag string) string { return tagVariable + tag }

// KillTagged ends every process that has the tag's entry, and their children.
func KillTagged(tag string) {
	const noSession = -1
	(&family{tag: tag}).kill(noSession)
}

// family finds an agent's descendants. Both agents put their tools in other
// process groups, so a member is any process in the agent's session, any that
// has inherited its tag, and any child of a member.
type family struct {
	tag string
	// known keeps members that lose their parent between two searches.
	known map[identity]bool
}

// identity tells a process from a later one with the same number.
type identity struct {
	pid     int
	started string
}

type entry struct {
	identity
	parent, session int
}

// kill ends the members, again and again because they may be forking.
func (f *family) kill(leader int) {
	for range killRounds {
		if f.signal(leader, syscall.SIGKILL) == 0 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// signal returns how many members it reached.
func (f *family) signal(leader int, signal syscall.Signal) (reached int) {
	children := map[int][]entry{}
	var members []entry
	for _, process := range liveProcesses() {
		if process.session == leader || f.known[process.identity] || f.isTagged(process.pid) {
			members = append(members, process)
		} else {
			children[process.parent] = append(children[process.parent], process)
		}
	}
	f.known = map[identity]bool{}
	for i := 0; i < len(members); i++ {
		member := members[i]
		members = append(members, children[member.pid]...)
		f.known[member.identity] = true
		if syscall.Kill(member.pid, signal) == nil {
			reached++
		}
	}
	return reached
}

func (f *family) isTagged(pid int) bool {
	environment, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return err == nil && bytes.Contains(environment, []byte(tagVariable+f.tag+"\x00"))
}

// liveProcesses leaves out zombies, kernel threads and whatever ends meanwhile.
func liveProcesses() []entry {
	names, _ := os.ReadDir("/proc")
	var found []entry
	for _, name := range names {
		pid, err := strconv.Atoi(name.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + name.Name() + "/stat")
		// The fields follow the program's name, which may hold anything.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if err != nil || len(fields) < 21 || fields[0][0] == 'Z' || string(fields[20]) == "0" {
			continue
		}
		process := entry{identity: identity{pid, string(fields[19])}}
		process.parent, _ = strconv.Atoi(string(fields[1]))
		process.session, _ = strconv.Atoi(string(fields[3]))
		found = append(found, process)
	}
	return found
}
