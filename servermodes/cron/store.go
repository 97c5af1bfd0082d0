package cron

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"agentbox/internal/statefile"
)

const maxSlugBytes = 200

var errOverlap = errors.New("the job is running already")

// store is the history folder. Its methods that take a job's name or record
// and change something need that job's lock.
type store struct{ dir string }

func (s store) summaryFile(name string) string { return filepath.Join(s.dir, name+".jsonl") }
func (s store) runningDir() string             { return filepath.Join(s.dir, "running") }
func (s store) runningFile(name string) string { return filepath.Join(s.runningDir(), name+".json") }

// lock takes a job, against other processes too. A run that is still recorded
// as going on then has lost its process, and is marked so.
func (s store) lock(name string) (unlock func(), err error) {
	if err := os.MkdirAll(s.runningDir(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.runningDir(), name+".lock"))
	if held, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !held {
		return nil, errOverlap
	}
	if err := s.markInterrupted(name); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

func (s store) markInterrupted(name string) error {
	run, err := statefile.Read[record](s.runningFile(name), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	ended, err := s.summaries(name)
	if err != nil {
		return err
	}
	if len(ended) > 0 && ended[len(ended)-1].HistoryDir == run.Summary.HistoryDir {
		return os.Remove(s.runningFile(name))
	}
	run.setOutcome(Interrupted, noExitCode, "the scheduler or its machine stopped during the run")
	return s.end(run)
}

// settleAll marks every run that a crash left, and returns those that go on.
func (s store) settleAll() (running []Summary, failure error) {
	names, failure := namesIn(s.runningDir(), ".json")
	for _, name := range names {
		unlock, err := s.lock(name)
		if err == nil {
			unlock()
		} else if !errors.Is(err, errOverlap) {
			failure = errors.Join(failure, err)
		} else if run, err := statefile.Read[record](s.runningFile(name), formatVersion); err == nil {
			running = append(running, run.Summary)
		}
	}
	return running, failure
}

// namesIn lists the jobs that have a file with this ending in dir.
func namesIn(dir, ending string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ending); ok && isJobName(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// begin makes a run's folder and records that it has started.
func (s store) begin(j job, workspace string, tick, now time.Time) (record, error) {
	slug := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(workspace, "_"), "_")
	slug = slug[max(len(slug)-maxSlugBytes, 0):]
	parent := filepath.Join(s.dir, "history", slug)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return record{}, err
	}
	// A name is taken when the clocks have gone back, or after a run by hand.
	for stamp := tick; ; stamp = stamp.Add(time.Second) {
		dir := filepath.Join(parent, stamp.Format("20060102-150405-")+j.name)
		if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return record{}, err
		}
		run := newRecord(j, workspace, slug, dir, tick, now)
		if err := statefile.Write(s.runningFile(j.name), run); err != nil {
			return record{}, err
		}
		return run, writeMeta(run)
	}
}

func writeMeta(run record) error {
	return statefile.Write(filepath.Join(run.Summary.HistoryDir, "meta.json"), run.Meta)
}

func (s store) end(run record) error {
	if err := errors.Join(writeMeta(run), s.appendSummary(run.Summary)); err != nil {
		return err
	}
	return os.Remove(s.runningFile(run.Summary.Job))
}

func (s store) appendSummary(summary Summary) error {
	line, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	lines, err := s.lines(summary.Job)
	if err != nil {
		return err
	}
	// A crash may have cut the last line short.
	if len(lines) > 0 && !bytes.HasSuffix(lines[len(lines)-1], []byte("\n")) {
		line = append([]byte("\n"), line...)
	}
	file, err := os.OpenFile(s.summaryFile(summary.Job), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Sync(), file.Close())
}

func (s store) lines(name string) ([][]byte, error) {
	data, err := os.ReadFile(s.summaryFile(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.Collect(bytes.Lines(data)), err
}

// summaries returns a job's ended runs, oldest first, without any torn line.
func (s store) summaries(name string) (runs []Summary, err error) {
	lines, err := s.lines(name)
	for _, line := range lines {
		var run Summary
		err := json.Unmarshal(line, &run)
		if run.Version > formatVersion {
			return nil, fmt.Errorf("%s has format version %d, and this agentbox reads up to %d; install a newer agentbox", s.summaryFile(name), run.Version, formatVersion)
		}
		if err != nil {
			continue
		}
		// claudebox's lines have no status.
		if run.Status == "" && run.ExitCode == 0 {
			run.Status = Succeeded
		} else if run.Status == "" {
			run.Status = Failed
		}
		runs = append(runs, run)
	}
	return runs, err
}

// prune deletes all but a job's newest runs.
func (s store) prune(name string, keep int) error {
	lines, err := s.lines(name)
	if err != nil || len(lines) <= keep {
		return err
	}
	historyDir := filepath.Join(s.dir, "history")
	history, err := os.OpenRoot(historyDir)
	if err != nil {
		return err
	}
	defer history.Close()
	isRunDir := regexp.MustCompile(`^\w*/\d{8}-\d{6}-` + regexp.QuoteMeta(name) + `$`).MatchString
	for _, line := range lines[:len(lines)-keep] {
		var run Summary
		_ = json.Unmarshal(line, &run) // A torn line names no folder.
		if dir := strings.TrimPrefix(run.HistoryDir, historyDir+"/"); isRunDir(dir) {
			if err := history.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return renameio.WriteFile(s.summaryFile(name), bytes.Join(lines[len(lines)-keep:], nil), 0o600, renameio.WithTempDir(s.dir))
}
