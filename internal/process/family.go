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
	// forks is the machine's count of them before the agent started, or 0.
	forks int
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
	for _, process := range liveProcesses(f.candidates(leader)) {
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

// candidates lists the processes that could be members. While too few have been
// made for the numbers to come round, those are the ones from the leader's on.
func (f *family) candidates(leader int) []int {
	const few = 200
	first := 0
	if f.forks > 0 && newestPID() >= leader && forkCount()-f.forks < few {
		first = leader
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid >= first {
			pids = append(pids, pid)
		}
	}
	return pids
}

func forkCount() int {
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := bytes.Cut(stat, []byte("\nprocesses "))
	count, _, _ := bytes.Cut(rest, []byte("\n"))
	n, _ := strconv.Atoi(string(count))
	return n
}

func newestPID() int {
	load, _ := os.ReadFile("/proc/loadavg")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	return pid
}

// liveProcesses leaves out zombies, kernel threads and whatever ends meanwhile.
func liveProcesses(pids []int) []entry {
	var found []entry
	for _, pid := range pids {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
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
