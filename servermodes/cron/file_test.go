package cron_test

import (
	"fmt"
	"strings"
	"testing"

	"agentbox/internal/assert"
	"agentbox/servermodes/cron"
)

func oneJob(schedule string) string {
	return fmt.Sprintf("jobs:\n  - name: report\n    schedule: %q\n    instruction: work\n", schedule)
}

func TestTheNextTicks(t *testing.T) {
	for _, c := range []struct{ schedule, from, want string }{
		{"*/30 * * * * *", "2026-06-01 12:00:10", "06-01 12:00:30 CEST, 06-01 12:01:00 CEST, 06-01 12:01:30 CEST"},
		{"0 9 * * mon-fri", "2026-06-05 12:00:00", "06-08 09:00:00 CEST, 06-09 09:00:00 CEST, 06-10 09:00:00 CEST"},
		{"0 0 13 * 5", "2026-06-06 12:00:00", "06-12 00:00:00 CEST, 06-13 00:00:00 CEST, 06-19 00:00:00 CEST"},
		{"@daily", "2026-06-01 12:00:00", "06-02 00:00:00 CEST, 06-03 00:00:00 CEST, 06-04 00:00:00 CEST"},
		// The clocks skip this time in spring, and show it twice in autumn.
		{"30 2 * * *", "2026-03-28 12:00:00", "03-29 03:30:00 CEST, 03-30 02:30:00 CEST, 03-31 02:30:00 CEST"},
		{"30 2 * * *", "2026-10-24 12:00:00", "10-25 02:30:00 CEST, 10-26 02:30:00 CET, 10-27 02:30:00 CET"},
		{"30 * * * *", "2026-10-25 01:45:00", "10-25 02:30:00 CEST, 10-25 02:30:00 CET, 10-25 03:30:00 CET"},
	} {
		plans, err := cron.CheckFile(cronFile(t, oneJob(c.schedule)), berlin(t, c.from))
		assert.NoError(t, err)
		var ticks []string
		for _, tick := range plans[0].Next {
			ticks = append(ticks, tick.Format("01-02 15:04:05 MST"))
		}
		equal(t, strings.Join(ticks, ", "), c.want)
	}
}

func TestBadFilesNameTheLineTheKeyAndTheFix(t *testing.T) {
	good := oneJob("0 3 * * *")
	for file, parts := range map[string][]string{
		oneJob("61 * * * *"):                              {"line 3", "schedule", `like "0 3 * * *"`},
		oneJob("0 0 30 2 *"):                              {"line 3", "no such date"},
		good + "    modell: opus\n":                       {"line 5", "modell", "model"},
		good + "    timeout: 5\n":                         {"line 5", "timeout", "30m"},
		good + "    branch: x/{day}\n":                    {"line 5", "{date}"},
		good + "    workspace: ../x\n":                    {"line 5", "outside the project"},
		good + good[len("jobs:\n"):]:                      {"line 5", "line 2", "rename"},
		"jobs:\n  - name: ../x\n":                         {"line 2", "cannot name a job", "no schedule", "no instruction"},
		"```yaml\n" + good + "```\n":                      {"remove the ```"},
		strings.Replace(good, "name: ", "name:\u00a0", 1): {"no-break space"},
		"jobs: []\n":                                      {"from 1 to"},
		strings.Replace(good, "    i", "\ti", 1):          {"line 4", "indent with spaces"},
	} {
		_, err := cron.CheckFile(cronFile(t, file), berlin(t, "2026-06-01 12:00:00"))
		assert.Contains(t, fmt.Sprint(err), append(parts, "invalid cron file")...)
	}
}

func TestAFileAsWindowsSavesIt(t *testing.T) {
	plans, err := cron.CheckFile(cronFile(t, "\uFEFF"+strings.ReplaceAll(oneJob("0 3 * * *"), "\n", " \r\n")), berlin(t, "2026-06-01 12:00:00"))
	assert.NoError(t, err)
	equal(t, plans[0].Job+" "+plans[0].Schedule, "report 0 3 * * *")
}
