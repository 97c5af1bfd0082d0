package cron

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"agentbox/servermodes/internal/task"
	"agentbox/servermodes/internal/yamlfile"
)

const (
	defaultKeptRuns = 200
	maxKeptRuns     = 10_000
	maxJobs         = 1000
)

// job is an entry of cron.yaml, laid over the file's defaults.
type job struct {
	task.Settings
	name, instruction string
	schedule          schedule
	fresh             bool
	// chat is zero for a job that reports to no one.
	chat     int64
	timeout  time.Duration
	keptRuns int
}

// Plan is a job, and when it will fire.
type Plan struct {
	Job      string      `json:"job"`
	Schedule string      `json:"schedule"`
	Next     []time.Time `json:"next"`
	// Branch is the first run's, if the job has one.
	Branch string `json:"branch,omitempty"`
	ChatID int64  `json:"telegram_chat_id,omitempty"`
}

// CheckFile reports every problem in a cron.yaml, each with its line. For a good
// one it returns each job's next three ticks, in the zone of now.
func CheckFile(path string, now time.Time) ([]Plan, error) {
	jobs, err := readFile(path)
	var plans []Plan
	for _, j := range jobs {
		plan, tick := Plan{Job: j.name, Schedule: j.schedule.text, ChatID: j.chat}, now
		for range 3 {
			tick = j.schedule.next(tick)
			plan.Next = append(plan.Next, tick)
		}
		plan.Branch = j.at(plan.Next[0]).Branch
		plans = append(plans, plan)
	}
	return plans, err
}

func readFile(path string) ([]job, error) {
	var jobs []job
	err := yamlfile.Read(path, func(top yamlfile.Value) {
		var entries []yamlfile.Value
		defaults := job{keptRuns: defaultKeptRuns}
		defaults.read(top, yamlfile.Fields{"jobs": func(v yamlfile.Value) { entries = v.Items() }})
		if len(entries) == 0 || len(entries) > maxJobs {
			top.Failf("jobs must list from 1 to %d jobs, each with a name, a schedule and an instruction", maxJobs)
			return
		}
		lines := map[string]int{}
		for _, entry := range entries {
			j := readJob(entry, defaults)
			if line, taken := lines[j.name]; taken && j.name != "" {
				entry.Failf("the job on line %d is named %s too; rename one of them", line, j.name)
			}
			lines[j.name], jobs = entry.Line(), append(jobs, j)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("invalid cron file: %w", err)
	}
	return jobs, nil
}

func readJob(entry yamlfile.Value, defaults job) job {
	j, scheduled := defaults, false
	j.read(entry, yamlfile.Fields{
		"name":        func(v yamlfile.Value) { j.name = readName(v) },
		"schedule":    func(v yamlfile.Value) { j.schedule, scheduled = readSchedule(v), true },
		"instruction": func(v yamlfile.Value) { j.instruction = v.Text() },
	})
	if j.name == "" {
		entry.Failf("this job has no name; add one, like name: nightly")
	}
	if !scheduled {
		entry.Failf(`this job has no schedule; add one, like schedule: "0 3 * * *"`)
	}
	if strings.TrimSpace(j.instruction) == "" {
		entry.Failf("this job has no instruction; add one that tells the agent what to do")
	}
	if j.Base != defaults.Base && j.Base != "" && j.Branch == "" {
		entry.Failf(`this job has a base but no branch; add one, like branch: "cron/{job_name}-{date}"`)
	}
	return j
}

// read takes the keys that the top of the file and a job share, and more.
func (j *job) read(mapping yamlfile.Value, more yamlfile.Fields) {
	more["branch"] = func(v yamlfile.Value) { j.Branch = readBranch(v) }
	more["no_continue"] = func(v yamlfile.Value) { j.fresh = v.Bool() }
	more["telegram_chat_id"] = func(v yamlfile.Value) { j.chat = v.Int("123456789, with a minus for a group") }
	more["timeout"] = func(v yamlfile.Value) { j.timeout = readTimeout(v) }
	more["keep_runs"] = func(v yamlfile.Value) { j.keptRuns = readKeptRuns(v) }
	j.Read(mapping, more)
}

func isJobName(name string) bool { return regexp.MustCompile(`^[\w-]{1,200}$`).MatchString(name) }

func readName(v yamlfile.Value) string {
	name := v.Word()
	if !isJobName(name) {
		v.Failf("%+.60q cannot name a job; use up to 200 of A-Z, a-z, 0-9, _ and -", name)
	}
	return name
}

func readSchedule(v yamlfile.Value) schedule {
	parsed, err := parseSchedule(v.Word())
	if err != nil {
		v.Failf(`%+.60q is not a schedule: %.200v; write minute, hour, day, month and weekday, like "0 3 * * *"`, v.Word(), err)
	}
	return parsed
}

func readBranch(v yamlfile.Value) string {
	pattern := v.Word()
	sample := expandBranch(pattern, "job", time.Time{})
	if strings.ContainsAny(sample, "{}") {
		v.Failf("%.60q has an unknown placeholder; use {job_name}, {date} or {time}", pattern)
	} else {
		task.CheckBranch(v, sample)
	}
	return pattern
}

func readTimeout(v yamlfile.Value) time.Duration {
	timeout, err := time.ParseDuration(strings.ReplaceAll(v.Word(), " ", ""))
	if err != nil || timeout <= 0 {
		v.Failf("%.60q is not a length of time; write one like 90s, 30m or 2h", v.Word())
	}
	return timeout
}

func readKeptRuns(v yamlfile.Value) int {
	n := v.Int("200")
	if n < 1 || n > maxKeptRuns {
		v.Failf("keep from 1 to %d runs", maxKeptRuns)
	}
	return int(n)
}

func expandBranch(pattern, name string, tick time.Time) string {
	return strings.NewReplacer("{job_name}", name, "{date}", tick.Format(time.DateOnly), "{time}", tick.Format("150405")).Replace(pattern)
}

// at fills in the job's placeholders for one tick.
func (j job) at(tick time.Time) job {
	expand := strings.NewReplacer("{job_name}", j.name, "{system_datetime}", tick.UTC().Format(time.DateTime)+" UTC").Replace
	j.instruction, j.SystemPrompt, j.AppendSystemPrompt = expand(j.instruction), expand(j.SystemPrompt), expand(j.AppendSystemPrompt)
	j.Branch = expandBranch(j.Branch, j.name, tick)
	return j
}
