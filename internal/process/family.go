package process

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentbox/internal/guestconf"
)

const (
	tagVariable = "AGENTBOX_RUN_ID="
	killRounds  = 200
)

// TagEntry is the environment entry that marks a process and its descendants.
func TagEntry(tag string) string { return tagVariable + tag }

// OuterTagEntry is TagEntry for a process whose children get tags of their own.
func OuterTagEntry(tag string) string { return "OUTER_" + TagEntry(tag) }

// KillTagged ends every process that has either of the tag's entries, and their children.
func KillTagged(tag string) {
	const noSession = -1
	(&family{tag: tag}).kill(noSession)
}

// family finds an agent's descendants. Both agents put their tools in other
// process groups, so a member is any process in the agent's session, any that
// has inherited its tag, and any child of a member.
type family struct {
	tag string
	// forks and since are the machine's count of forks, and of clock ticks,
	// before the agent started. They are 0 if that is unknown.
	forks int
	since int64
	// known keeps members that lose their parent between two searches.
	known map[identity]bool
}

// newFamily is for an agent that is about to start.
func newFamily(tag string) *family {
	const tick = 10 * time.Millisecond
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Zero only widens the search.
	return &family{tag: tag, forks: forkCount(), since: uptime.Nano()/int64(tick) - 1}
}

// identity tells a process from a later one with the same number.
type identity struct {
	pid     int
	started int64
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
		if process.session == leader || f.known[process.identity] || process.started >= f.since && f.isTagged(process.pid) {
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
		if err := syscall.Kill(member.pid, signal); err == nil || errors.Is(err, syscall.EPERM) && signalAsRoot(member.pid, signal) {
			reached++
		}
	}
	return reached
}

// signalAsRoot reaches what an agent has started with sudo, in a sandbox and nowhere else.
func signalAsRoot(pid int, signal syscall.Signal) bool {
	if _, err := os.Stat(guestconf.SettingsFile); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "sudo", "-n", "kill", "-"+strconv.Itoa(int(signal)), strconv.Itoa(pid)).Run() == nil
}

func (f *family) isTagged(pid int) bool {
	environment, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return err == nil && bytes.Contains(environment, []byte(tagVariable+f.tag+"\x00"))
}

// candidates lists the processes that could be members. While too few have been
// made for the numbers to come round, those are the ones from the leader's on.
func (f *family) candidates(leader int) (pids []int) {
	const few = 50
	if newest := newestPID(); f.forks > 0 && newest >= leader && newest-leader < few && forkCount()-f.forks < few {
		for pid := leader; pid <= newest; pid++ {
			pids = append(pids, pid)
		}
		return pids
	}
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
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
		process := entry{identity: identity{pid: pid}}
		process.started, _ = strconv.ParseInt(string(fields[19]), 10, 64)
		process.parent, _ = strconv.Atoi(string(fields[1]))
		process.session, _ = strconv.Atoi(string(fields[3]))
		found = append(found, process)
	}
	return found
}
