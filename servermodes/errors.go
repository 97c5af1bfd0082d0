package servermodes

import (
	"errors"
	"fmt"
)

// Kind sorts the engine's errors, so that each front can answer in its own terms.
type Kind int

// Start refuses with the kinds up to Closed. Wait gives that one and the rest.
const (
	// Internal is any error that is not an *Error.
	Internal Kind = iota
	// BadWorkspace is a workspace or branch that cannot be used.
	BadWorkspace
	// BadOption is a value that is invalid, or that the agent cannot honour.
	BadOption
	// TooLarge is a request past MaxPromptBytes.
	TooLarge
	// Busy is a workspace that another run holds.
	Busy
	// QueueFull is a request that found no place to wait.
	QueueFull
	// Closed is an engine that is shutting down.
	Closed
	// AgentFailed is an agent that is missing, crashed or reported an error.
	AgentFailed
	// Rejected is an answer that failed Schema or Check on every attempt.
	Rejected
	// TimedOut is a run that passed its deadline.
	TimedOut
	// Cancelled is a run that was ended by Cancel or by its context.
	Cancelled
)

var errClosed = errorf(Closed, "the server is shutting down")

// Error is a refusal or a failed run. Its message is fit to show to the caller.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// KindOf returns the kind of an error that is not nil.
func KindOf(err error) Kind {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Kind
	}
	return Internal
}

func errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
