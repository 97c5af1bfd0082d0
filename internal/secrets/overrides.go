package secrets

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

const overridesVersion = 1

// Overrides remembers, in the file at Path, the findings that the user has
// let one sandbox see. Keep it with the sandbox's state, outside the project.
type Overrides struct{ Path string }

type overridesRecord struct {
	Version int        `json:"version"`
	Allowed []override `json:"allowed"`
}

// override includes the reason, so that a new kind of secret in an allowed
// file is a new finding.
type override struct {
	Path   string `json:"path"` // escaped, since JSON holds only UTF-8
	Reason string `json:"reason"`
}

func overrideOf(f Finding) override { return override{safetext.Line(f.Path), f.Reason} }

// Remaining returns the findings that have not been allowed.
func (o Overrides) Remaining(findings []Finding) ([]Finding, error) {
	record, err := o.read()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(findings), record.allows), nil
}

// Allow remembers the findings, in addition to those allowed before.
func (o Overrides) Allow(ctx context.Context, findings []Finding) error {
	unlock, err := statefile.Lock(ctx, o.Path+".lock", nil)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := o.read()
	if err != nil {
		return err
	}
	for _, finding := range findings {
		if !record.allows(finding) {
			record.Allowed = append(record.Allowed, overrideOf(finding))
		}
	}
	return statefile.Write(o.Path, record)
}

func (o Overrides) read() (overridesRecord, error) {
	record, err := statefile.Read[overridesRecord](o.Path, overridesVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return overridesRecord{Version: overridesVersion}, nil
	}
	return record, err
}

func (r overridesRecord) allows(f Finding) bool { return slices.Contains(r.Allowed, overrideOf(f)) }
