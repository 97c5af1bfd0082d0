package sbx

import (
	"cmp"
	"context"
	"errors"
)

// Diagnosis is one of sbx's checks of its own installation.
type Diagnosis struct {
	Name    string `json:"name"`
	Status  string `json:"status"` // pass, warn, fail or skip
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// Diagnose runs sbx's own checks.
func (c *Client) Diagnose(ctx context.Context) ([]Diagnosis, error) {
	version, err := c.Version(ctx)
	if err != nil {
		return nil, err
	}
	args := []string{"diagnose", "-o", "json"}
	if version.from(48, 0) {
		args = []string{"diagnose", "--json"}
	}
	// A check that fails may fail the command, which still reports.
	output, failure := c.capture(ctx, call{args: args})
	var report struct {
		Checks []Diagnosis `json:"checks"`
	}
	if err := decode("diagnose", output, &report); err != nil || len(report.Checks) == 0 {
		return nil, cmp.Or(failure, err, unreadable("diagnose", errors.New("it has no checks")))
	}
	return report.Checks, nil
}
