package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"agentbox/internal/dirs"
	"agentbox/internal/qemu/supervisor"
)

func residentMiB(pid int) float64 {
	status := get(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	return get(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}

// cpuTime counts a process's threads and all its descendants.
func cpuTime(pid string) (total time.Duration) {
	for _, thread := range get(filepath.Glob("/proc/" + pid + "/task/*")) {
		counts, err := os.ReadFile(thread + "/schedstat")
		children, _ := os.ReadFile(thread + "/children")
		if err != nil {
			continue // It has ended.
		}
		total += time.Duration(get(strconv.ParseInt(strings.Fields(string(counts))[0], 10, 64)))
		for child := range strings.FieldsSeq(string(children)) {
			total += cpuTime(child)
		}
	}
	return total
}

func (p project) supervisor() string {
	for _, file := range get(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if command, _ := os.ReadFile(file); bytes.Contains(command, []byte(supervisor.CommandName+"\x00")) && bytes.Contains(command, []byte(p.name())) {
			return filepath.Base(filepath.Dir(file))
		}
	}
	panic(failure{fmt.Errorf("%s has no supervisor", p.name())})
}

func (b bench) idle() {
	p := b.project(usualFiles)
	defer p.remove()
	must(p.use())
	pid := p.supervisor()
	time.Sleep(15 * time.Second)
	const watched = 30 * time.Second
	before := cpuTime(pid)
	time.Sleep(watched)
	report("An idle sandbox, of one core", 100*(cpuTime(pid)-before).Seconds()/watched.Seconds(), 2, "%")
	report("Its supervisor", residentMiB(get(strconv.Atoi(pid))), 30, " MiB")

	mebibytes := func(du string) float64 { return get(strconv.ParseFloat(strings.Fields(du)[0], 64)) / 1024 }
	whole := mebibytes(p.run("du", "-sk", filepath.Join(dirs.FromEnvironment().Machines(), p.name())))
	report("Its disk, beyond the clone", whole-mebibytes(p.agentbox("exec", "--", "du", "-sk", ".")), 50, " MiB")
}

func (b bench) scale() {
	large, usual := b.project(10*usualFiles), make([]project, 10)
	for i := range usual {
		usual[i] = b.project(usualFiles)
	}
	atOnce := func(projects ...project) trial {
		return func() time.Duration {
			var all errgroup.Group
			for _, p := range projects {
				defer p.remove()
			}
			return timed(func() {
				for _, p := range projects {
					all.Go(p.use)
				}
				must(all.Wait())
			})
		}
	}
	times := medians(min(b.rounds, 3), atOnce(usual[0]), atOnce(usual...), atOnce(large))
	compare("`create` of ten sandboxes at once; of one", times[1], times[0], 10)
	compare("`create` of 5,000 files; of 500", times[2], times[0], 10)
}
