package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"agentbox/allowlist"
)

const (
	logName    = "network.log"
	logPattern = "network*.log" // the rotated file sorts before the current one
	logVersion = 1
	maxLogMiB  = 2
	maxDenials = 200
)

// logLine is one connection. If it was allowed, Refusal holds only the host.
type logLine struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Allowed bool      `json:"allowed"`
	Refusal
}

type connectionLog struct {
	// mu keeps the lines in order of time, which following the log relies on.
	mu   sync.Mutex
	file *lumberjack.Logger
}

func newConnectionLog(dir string) *connectionLog {
	file := &lumberjack.Logger{Filename: filepath.Join(dir, logName), MaxSize: maxLogMiB, MaxBackups: 1}
	// End a line that a crash cut short, or it would spoil the next one.
	if text, _ := os.ReadFile(file.Filename); len(text) > 0 && text[len(text)-1] != '\n' {
		_, _ = file.Write([]byte("\n"))
	}
	return &connectionLog{file: file}
}

func (l *connectionLog) allowed(target allowlist.Target) {
	l.write(true, Refusal{Host: target.String()})
}

// failed logs err if it is a block, and reports whether it was.
func (l *connectionLog) failed(err error) bool {
	block, ok := errors.AsType[*blockedError](err)
	if ok {
		l.write(false, block.Refusal)
	}
	return ok
}

// write drops the line if the disk is full: the verdict holds either way.
func (l *connectionLog) write(allowed bool, about Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = json.NewEncoder(l.file).Encode(logLine{Version: logVersion, Time: time.Now().UTC(), Allowed: allowed, Refusal: about})
}

// Denial sums up the blocked connections to one host and port. The Refusal is the latest.
type Denial struct {
	Refusal
	Count int       `json:"count"`
	First time.Time `json:"first_seen"`
	Last  time.Time `json:"last_seen"`
}

// Blocked is what a sandbox was denied.
type Blocked struct {
	// Denials is ordered by Last, the latest first.
	Denials []Denial `json:"denials"`
	// Omitted counts the hosts left out because they were blocked longer ago.
	Omitted int `json:"omitted"`
}

// ReadLog sums up the denials logged in dir after since, which may be zero. To
// follow the log, pass the first denial's Last to the next call.
func ReadLog(dir string, since time.Time) (Blocked, error) {
	lines, err := linesAfter(dir, since, false)
	if err != nil {
		return Blocked{}, err
	}
	byHost := map[string]Denial{}
	for _, line := range lines {
		earlier := byHost[line.Host]
		byHost[line.Host] = Denial{Refusal: line.Refusal, Count: earlier.Count + 1, First: cmp.Or(earlier.First, line.Time), Last: line.Time}
	}
	denials := slices.AppendSeq([]Denial{}, maps.Values(byHost))
	slices.SortFunc(denials, func(a, b Denial) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Host, b.Host)) })
	shown := min(len(denials), maxDenials)
	return Blocked{Denials: denials[:shown], Omitted: len(denials) - shown}, nil
}

// Reached lists the hosts of the connections that were allowed after since, by name.
func Reached(dir string, since time.Time) ([]string, error) {
	lines, err := linesAfter(dir, since, true)
	hosts := make([]string, len(lines))
	for i, line := range lines {
		hosts[i] = line.Host
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), err
}

func linesAfter(dir string, since time.Time, allowed bool) ([]logLine, error) {
	log, err := readLogFiles(dir)
	if err != nil {
		return nil, fmt.Errorf("read the network log: %w", err)
	}
	var lines []logLine
	for text := range bytes.Lines(log) {
		var line logLine
		// A line is unreadable while it is being written, or if a crash cut it short.
		if json.Unmarshal(text, &line) == nil && line.Version == logVersion && line.Allowed == allowed && line.Time.After(since) {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func readLogFiles(dir string) ([]byte, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var lines []byte
	for _, file := range files {
		if isLog, _ := filepath.Match(logPattern, file.Name()); !isLog {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		lines = append(lines, data...)
	}
	return lines, nil
}
