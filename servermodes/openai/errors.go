package openai

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"agentbox/servermodes"
)

// apiError is a failure with the status and code that the client gets.
type apiError struct {
	status        int
	code, message string
	// problem is set for a body of the wrong shape.
	problem *problem
}

func (e *apiError) Error() string { return e.message }

// problem is an entry in claudebox's list of validation errors.
type problem struct {
	Type     string   `json:"type"`
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
}

func failure(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *apiError {
	return failure(http.StatusBadRequest, "invalid_request", format, args...)
}

// invalidBody blames a dotted field, or the whole body if that is empty.
func invalidBody(kind, field, message string) *apiError {
	location := append([]string{"body"}, strings.FieldsFunc(field, func(r rune) bool { return r == '.' })...)
	err := failure(http.StatusUnprocessableEntity, "invalid_request", "%s: %s", strings.Join(location, "."), message)
	err.problem = &problem{Type: kind, Location: location, Message: message}
	return err
}

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	switch servermodes.KindOf(err) {
	case servermodes.BadWorkspace, servermodes.BadOption:
		return badRequest("%v", err)
	case servermodes.TooLarge:
		return failure(http.StatusRequestEntityTooLarge, "request_too_large", "%v", err)
	case servermodes.Busy:
		return failure(http.StatusConflict, "workspace_busy", "workspace busy, retry later")
	case servermodes.QueueFull:
		return failure(http.StatusTooManyRequests, "queue_full", "%v", err)
	case servermodes.Closed:
		return failure(http.StatusServiceUnavailable, "shutting_down", "%v", err)
	case servermodes.Cancelled:
		return failure(http.StatusServiceUnavailable, "cancelled", "%v", err)
	case servermodes.AgentFailed:
		return failure(http.StatusBadGateway, "agent_failed", "%v", err)
	case servermodes.TimedOut:
		return failure(http.StatusGatewayTimeout, "timeout", "%v", err)
	}
	return failure(http.StatusInternalServerError, "internal_error", "%v", err)
}

// errorBody serves both kinds of client: claudebox's read detail, and OpenAI's read error.
type errorBody struct {
	// Detail is a message or a list of problems.
	Detail any `json:"detail"`
	Error  struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	} `json:"error"`
}

func (e *apiError) body() errorBody {
	body := errorBody{Detail: e.message}
	if e.problem != nil {
		body.Detail = []problem{*e.problem}
	}
	body.Error.Message, body.Error.Code, body.Error.Type = e.message, e.code, "invalid_request_error"
	if e.status >= http.StatusInternalServerError {
		body.Error.Type = "server_error"
	}
	return body
}

func (h *handler) fail(w http.ResponseWriter, err error) {
	refusal := asAPIError(err)
	if refusal.status == http.StatusInternalServerError {
		h.log.Error("chat completion failed", "error", err)
	}
	if refusal.status >= http.StatusInternalServerError {
		// OpenAI's SDKs would try twice more, and the agent would repeat what it has done.
		w.Header().Set("X-Should-Retry", "false")
	}
	writeJSON(w, refusal.status, refusal.body())
}
