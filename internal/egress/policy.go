package egress

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"agentbox/allowlist"
	"agentbox/internal/statefile"
)

const (
	policyVersion = 1
	maxEntries    = 2000
)

// Where an entry came from.
const (
	SourceDefault = "default"
	SourceUser    = "user"
)

// Entry is a rule on a sandbox's allowlist.
type Entry struct {
	Rule allowlist.Rule `json:"rule"`
	// Private lets the rule reach addresses of private networks.
	Private bool   `json:"private"`
	Source  string `json:"source"`
}

// Policy is one sandbox's allowlist, stored in Dir.
type Policy struct {
	Dir string
	// Withheld, unless nil, names hosts that no default entry opens for now. The
	// entries stay stored, and apply again once it stops naming their hosts.
	Withheld func() []allowlist.Rule
}

type policyRecord struct {
	Version int     `json:"version"`
	Entries []Entry `json:"entries"`
}

func (p Policy) path() string { return filepath.Join(p.Dir, "allowlist.json") }

// Entries returns the rules in force, in the order they were added. If the list
// was never created, the error matches fs.ErrNotExist.
func (p Policy) Entries() ([]Entry, error) {
	entries, err := p.stored()
	if err != nil || p.Withheld == nil {
		return entries, err
	}
	withheld := p.Withheld()
	return slices.DeleteFunc(entries, func(e Entry) bool {
		return e.Source == SourceDefault && slices.ContainsFunc(withheld, e.Rule.Overlaps)
	}), nil
}

func (p Policy) stored() ([]Entry, error) {
	record, err := statefile.Read[policyRecord](p.path(), policyVersion)
	if err == nil && slices.ContainsFunc(record.Entries, func(e Entry) bool { return e.Rule == allowlist.Rule{} }) {
		err = fmt.Errorf("%s is damaged: an entry has no rule", p.path())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the allowlist, so every connection is blocked: %w\n"+
			"mend the file, or delete it and start a new list with: agentbox allow HOST", err)
	}
	return record.Entries, nil
}

// Add creates the list if it is missing, and adds entries to it. An entry takes
// the place of an earlier one for the same rule.
func (p Policy) Add(ctx context.Context, added ...Entry) error {
	return p.update(ctx, func(entries []Entry) []Entry {
		for _, entry := range added {
			if index := indexOf(entries, entry.Rule); index >= 0 {
				entries[index] = entry
			} else if entries = append(entries, entry); len(entries) > maxEntries {
				break
			}
		}
		return entries
	})
}

// Remove reports whether the list held exactly this rule. Another rule may
// still match the same hosts.
func (p Policy) Remove(ctx context.Context, rule allowlist.Rule) (bool, error) {
	index := -1
	err := p.update(ctx, func(entries []Entry) []Entry {
		if index = indexOf(entries, rule); index < 0 {
			return entries
		}
		return slices.Delete(entries, index, index+1)
	})
	return err == nil && index >= 0, err
}

func (p Policy) update(ctx context.Context, change func([]Entry) []Entry) error {
	unlock, err := statefile.Lock(ctx, filepath.Join(p.Dir, "allowlist.lock"), nil)
	if err != nil {
		return err
	}
	defer unlock()
	entries, err := p.stored()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries = change(append([]Entry{}, entries...))
	if len(entries) > maxEntries {
		return fmt.Errorf("an allowlist holds at most %d rules; remove some with: agentbox deny HOST", maxEntries)
	}
	return statefile.Write(p.path(), policyRecord{Version: policyVersion, Entries: entries})
}

func indexOf(entries []Entry, rule allowlist.Rule) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return e.Rule == rule })
}
