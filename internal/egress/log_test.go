package egress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"agentbox/internal/assert"
)

func readLog(t *testing.T, dir string, since time.Time) Blocked {
	t.Helper()
	blocked, err := ReadLog(dir, since)
	assert.NoError(t, err)
	return blocked
}

func TestTheLogCountsDenialsAndCanBeFollowed(t *testing.T) {
	f := setup{rules: "allowed.test", server: listen(t, echo)}.start(t)
	dir := f.proxy.policy.Dir
	for _, target := range []string{"a.test:443", "b.test:443", "A.test.:443", "allowed.test:22"} {
		f.guest().connect(target)
	}
	denials := readLog(t, dir, time.Time{}).Denials
	if len(denials) != 2 || denials[0].Host != "a.test:443" || denials[0].Count != 2 || !denials[0].First.Before(denials[1].First) {
		t.Fatalf("%+v", denials)
	}
	f.guest().get("http://b.test:443/private/path?token=1")
	if later := readLog(t, dir, denials[0].Last).Denials; len(later) != 1 || later[0].Host != "b.test:443" || later[0].Count != 1 {
		t.Errorf("since the last reading: %+v", later)
	}
	text, _ := os.ReadFile(filepath.Join(dir, logName))
	if !bytes.Contains(text, []byte(`"allowed":true,"host":"allowed.test:22"`)) || bytes.Contains(text, []byte("token")) {
		t.Errorf("%s", text)
	}
}

func TestAGuestsTextIsShortAndSafeInTheLog(t *testing.T) {
	if host := blockedAsInvalid("\x1b[2J\u202e" + strings.Repeat("a", 9000)).Host; strings.ContainsAny(host, "\x1b\u202e") || len(host) > 100 {
		t.Errorf("%q", host)
	}
}

func TestALineCutByACrashCostsNoLaterDenial(t *testing.T) {
	dir := t.TempDir()
	if got := readLog(t, filepath.Join(dir, "missing"), time.Time{}); len(got.Denials) != 0 {
		t.Errorf("with no log: %+v", got)
	}
	assert.NoError(t, os.WriteFile(filepath.Join(dir, logName), []byte(`{"version":1,"ti`), 0o600))
	log := newConnectionLog(dir)
	defer log.file.Close()
	log.write(false, Refusal{Host: "a.test:443"})
	if got := readLog(t, dir, time.Time{}); len(got.Denials) != 1 {
		t.Errorf("%+v", got)
	}
}

// Following the log by time would miss a line that is older than the one before it.
func TestConcurrentLinesAreInOrderOfTime(t *testing.T) {
	dir := t.TempDir()
	log := newConnectionLog(dir)
	defer log.file.Close()
	var writing sync.WaitGroup
	for range 16 {
		writing.Go(func() {
			for range 500 {
				log.write(false, Refusal{Host: "a.test:443"})
			}
		})
	}
	writing.Wait()
	text, _ := readLogFiles(dir)
	var last time.Time
	for each := range bytes.FieldsSeq(text) {
		var line logLine
		if assert.NoError(t, json.Unmarshal(each, &line)); line.Time.Before(last) {
			t.Fatalf("%v follows %v", line.Time, last)
		}
		last = line.Time
	}
}

func TestEndlessDeniedNamesKeepTheLogBounded(t *testing.T) {
	dir := t.TempDir()
	log := newConnectionLog(dir)
	defer log.file.Close()
	const names = 12000
	name := func(i int) string { return fmt.Sprintf("%01000d.test:443", i) }
	for i := range names {
		log.write(false, Refusal{Host: name(i)})
	}
	// Old files are deleted in the background.
	for deadline := time.Now().Add(hangLimit); ; time.Sleep(10 * time.Millisecond) {
		if text, _ := readLogFiles(dir); len(text) <= 2*maxLogMiB<<20 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("the log has %d bytes", len(text))
		}
	}
	got := readLog(t, dir, time.Time{})
	if len(got.Denials) != maxDenials || got.Denials[0].Host != name(names-1) || got.Omitted < 1500 {
		t.Errorf("%d denials and %d omitted", len(got.Denials), got.Omitted)
	}
}
