package task

import (
	"context"
	"fmt"
	"strings"
	"time"

	"agentbox/servermodes"
)

const maxListedCommits = 20

// Describe is plain text that lists what a run left on its branch.
func Describe(changes *servermodes.Changes) string {
	if changes == nil {
		return ""
	}
	if changes.Error != "" {
		return "The commits could not be listed: " + changes.Error
	}
	var lines []string
	if len(changes.Commits) > 0 {
		lines = append(lines, fmt.Sprintf("Commits on %s:", changes.Branch))
	}
	for i, commit := range changes.Commits {
		if i == maxListedCommits {
			lines = append(lines, fmt.Sprintf("and %d more", len(changes.Commits)-i))
			break
		}
		lines = append(lines, fmt.Sprintf("%.8s %.200s", commit.ID, commit.Subject))
	}
	if n := len(changes.Uncommitted); n > 0 {
		lines = append(lines, fmt.Sprintf("Files left uncommitted: %d", n))
	}
	return strings.Join(lines, "\n")
}

// Linger returns a context that ends some time after ctx does.
func Linger(ctx context.Context, extra time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(extra, cancel) })
	return longer, func() { stop(); cancel() }
}

// Clip keeps the first n characters of text.
func Clip(text string, n int) string {
	for offset := range text {
		if n--; n < 0 {
			return text[:offset]
		}
	}
	return text
}
