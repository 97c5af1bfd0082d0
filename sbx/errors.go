package sbx

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Failures to match with errors.Is. Each arrives with its fix, if it has one.
var (
	ErrSignedOut = errors.New("sbx is not signed in to Docker")
	ErrOffline   = errors.New("sbx cannot reach Docker to renew its login")
	ErrStuck     = errors.New("sbx's daemon seems stuck")
	ErrNoPolicy  = errors.New("sbx has no global network policy yet")
	ErrNotFound  = errors.New("sbx has no such sandbox")
	ErrExists    = errors.New("sbx already has a sandbox of that name")
)

// errRefused is any other failure that sbx reported.
var errRefused = errors.New("failed")

// sbx changes the prefix, the case and the quotes of these between versions.
var knownFailures = []struct {
	text *regexp.Regexp
	kind error
	fix  string
}{
	{regexp.MustCompile(`(?i)could not be refreshed due to a network issue`), ErrOffline, "\nCheck this machine's connection, then try again"},
	{regexp.MustCompile(`(?i)not authenticated to docker|docker session has expired`), ErrSignedOut, "\nSign in with: sbx login"},
	{regexp.MustCompile(`(?i)network policy has not been initialized`), ErrNoPolicy, "\nChoose Locked Down with: sbx policy init deny-all"},
	{regexp.MustCompile(`(?i)sandbox \S+ not found`), ErrNotFound, ""},
	{regexp.MustCompile(`(?i)sandbox \S+ already exists`), ErrExists, ""},
}

// refusal explains a failed call by its standard error, which is already escaped.
func refusal(command, stderr string) error {
	for _, known := range knownFailures {
		if known.text.MatchString(stderr) {
			return fmt.Errorf("%w%s", known.kind, known.fix)
		}
	}
	return fmt.Errorf("sbx %s %w: %s", command, errRefused, cmp.Or(stderr, "it gave no reason"))
}

func stuck(command string, limit time.Duration) error {
	return fmt.Errorf("%w: sbx %s gave no answer in %s\nRestart it, which stops all your sandboxes, with: sbx daemon restart", ErrStuck, command, limit)
}

func unreadable(command string, cause error) error {
	return fmt.Errorf("the answer of sbx %s cannot be read: %w\nThis sbx may be too new; see: agentbox doctor", command, cause)
}
