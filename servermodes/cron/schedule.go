package cron

import (
	"errors"
	"regexp"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

// schedule is a cron expression, read in the zone of the times that it is given.
type schedule struct {
	text string
	spec *gocron.SpecSchedule
}

func parseSchedule(text string) (schedule, error) {
	parser := gocron.MustNewParser(gocron.SecondOptional | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
		gocron.Descriptor | gocron.Extended | gocron.DowOrDom | gocron.LenientSteps).WithMaxSearchYears(30)
	expression := regexp.MustCompile(`(?i)\bL([0-7])\b`).ReplaceAllString(text, "$1#L") // claudebox's last Friday is L5.
	if strings.HasPrefix(expression, "@") {
		expression = strings.ToLower(expression)
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return schedule{}, err
	}
	spec, ok := parsed.(*gocron.SpecSchedule)
	if !ok {
		return schedule{}, errors.New("it names no time of day")
	}
	if spec.Next(time.Now()).IsZero() {
		return schedule{}, errors.New("no such date exists")
	}
	return schedule{text: text, spec: spec}, nil
}

// next is the first tick after a time. When the clocks go back, only a job that
// runs in every hour runs in the repeated one too.
func (s schedule) next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	everyHour := s.spec.Hour&allHours == allHours
	next := s.spec.Next(after)
	for !everyHour && !next.IsZero() && s.isRepeat(next) {
		next = s.spec.Next(next)
	}
	return next
}

// isRepeat reports whether the wall clock has shown this time before.
func (s schedule) isRepeat(t time.Time) bool {
	if s.spec.Location != time.Local {
		t = t.In(s.spec.Location)
	}
	change, _ := t.ZoneBounds()
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return !change.IsZero() && t.Before(change.Add(time.Duration(before-after)*time.Second))
}

// latest is the newest tick from due up to now.
func (s schedule) latest(due, now time.Time) time.Time {
	if s.next(due).After(now) {
		return due
	}
	return s.spec.Prev(now.Truncate(time.Second).Add(time.Second))
}
