package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentbox/internal/statefile"
)

const recordVersion = 1

// record holds the last diff of each branch, until that branch is merged.
type record struct {
	Version  int              `json:"version"`
	Branches map[string]shown `json:"branches"` // by escaped name, since JSON holds only UTF-8
}

type shown struct {
	Commit string   `json:"commit"`
	Host   string   `json:"host"`
	Flags  []string `json:"flags"` // flagged.Flag.Key of those whose patch was shown
}

func (r Review) recordPath() string { return filepath.Join(r.StateDir, "review-"+r.Sandbox+".json") }

// lock serialises the changes to the record, and with them a sandbox's merges.
func (r Review) lock(ctx context.Context) (unlock func(), err error) {
	return statefile.Lock(ctx, filepath.Join(r.StateDir, "review.lock"), nil)
}

func (r Review) readRecord() (record, error) {
	stored, err := statefile.Read[record](r.recordPath(), recordVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("%w\nit only lists what diff has shown: delete it, then run agentbox diff", err)
	}
	if stored.Branches == nil {
		stored = record{Version: recordVersion, Branches: map[string]shown{}}
	}
	return stored, nil
}

// Pin records that the user is about to see a report. Merge then takes that
// commit of the branch and no other.
func (r Review) Pin(ctx context.Context, report Report) error { return r.remember(ctx, report, false) }

// MarkReviewed is Pin once the report has been shown whole, flagged changes too.
func (r Review) MarkReviewed(ctx context.Context, report Report) error {
	return r.remember(ctx, report, !report.stat && !report.Truncated)
}

func (r Review) remember(ctx context.Context, report Report, flagsShown bool) error {
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := r.readRecord()
	if err != nil {
		return err
	}
	entry := shown{Commit: report.Commit, Host: report.HostCommit, Flags: stored.Branches[report.Branch].Flags}
	if flagsShown {
		entry.Flags = report.flagKeys
	}
	if last := stored.Branches[report.Branch]; last.Commit == entry.Commit && last.Host == entry.Host && slices.Equal(last.Flags, entry.Flags) {
		return nil
	}
	stored.Branches[report.Branch] = entry
	return statefile.Write(r.recordPath(), stored)
}

// Forget drops the record of the sandbox's diffs. It is safe to repeat.
func (r Review) Forget(ctx context.Context) error {
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(r.recordPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
