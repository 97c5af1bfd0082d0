package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"agentbox/servermodes"
)

// The states of a run.
const (
	running   = "running"
	completed = "completed"
	failed    = "failed"
	cancelled = "cancelled"
)

var errRunNotFound = refusal{http.StatusNotFound, "run not found"}

type runState struct {
	RunID     string `json:"runId"`
	Workspace string `json:"workspace,omitempty"`
	Status    string `json:"status,omitempty"`
	Error     string `json:"error,omitempty"`
}

type runResult struct {
	runState
	ExitCode    int                   `json:"exitCode"`
	Text        string                `json:"text"`
	Stdout      *string               `json:"stdout,omitempty"`
	Stderr      *string               `json:"stderr,omitempty"`
	SessionID   string                `json:"sessionId,omitempty"`
	Usage       servermodes.Usage     `json:"usage,omitempty"`
	Events      []servermodes.Event   `json:"events,omitzero"`
	Attempts    []servermodes.Attempt `json:"attempts,omitzero"`
	JSON        json.RawMessage       `json:"json,omitempty"`
	ParseError  string                `json:"parseError,omitempty"`
	JSONRetries int                   `json:"jsonRetries,omitempty"`
	*servermodes.Changes
}

// describe returns an error only if the server, not the agent, has failed.
func describe(request runRequest, result servermodes.Result, err error) (runResult, error) {
	out := runResult{
		runState: runState{RunID: result.RunID, Workspace: result.Workspace},
		ExitCode: result.ExitCode, Text: result.Text, JSON: result.JSON, Changes: result.Changes,
	}
	if err != nil {
		switch servermodes.KindOf(err) {
		case servermodes.AgentFailed, servermodes.TimedOut, servermodes.Cancelled:
		case servermodes.Rejected:
			out.ParseError = err.Error()
		default:
			return out, err
		}
	}
	if request.KeepStdout {
		out.Stdout = &result.Stdout
	}
	if request.KeepStdout || result.ExitCode != 0 {
		out.Stderr = &result.Stderr
	}
	if request.KeepEvents || request.Schema != nil {
		out.SessionID, out.Usage = result.SessionID, result.Usage
	}
	if request.KeepEvents {
		out.Events = append([]servermodes.Event{}, result.Events...)
	}
	if request.Schema != nil {
		out.Attempts, out.JSONRetries = append([]servermodes.Attempt{}, result.Attempts...), max(len(result.Attempts)-1, 0)
	}
	return out, nil
}

func (h *Handler) run(w http.ResponseWriter, r *http.Request, _ string) error {
	request, err := readRunRequest(w, r)
	if err != nil {
		return err
	}
	if request.async || request.fireAndForget {
		return h.runAsync(context.WithoutCancel(r.Context()), w, request)
	}
	result, err := h.engine.Run(r.Context(), request.Request)
	out, err := describe(request, result, err)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, out)
}

func (h *Handler) runAsync(ctx context.Context, w http.ResponseWriter, request runRequest) error {
	if h.results.isFull() {
		return refusal{http.StatusTooManyRequests, "too many results are unread; read some, or retry when they have expired"}
	}
	run, err := h.engine.Start(ctx, request.Request)
	if err != nil {
		return err
	}
	state := runState{RunID: run.ID, Workspace: run.Workspace, Status: running}
	if err := h.results.begin(state, run.Started); err != nil {
		run.Cancel()
		return err
	}
	h.saving.Go(func() { h.saveResult(request, run) })
	return reply(w, http.StatusOK, struct {
		runState
		FireAndForget bool `json:"fireAndForget"`
	}{state, request.fireAndForget})
}

func (h *Handler) saveResult(request runRequest, run *servermodes.Run) {
	state := runState{RunID: run.ID, Workspace: run.Workspace, Status: cancelled}
	result, err := run.Wait()
	if servermodes.KindOf(err) == servermodes.Cancelled {
		h.results.end(state, nil)
		return
	}
	out, err := describe(request, result, err)
	var body []byte
	if err == nil {
		out.Status = completed
		body, err = json.Marshal(out)
	}
	state.Status = completed
	if err != nil {
		state.Status, state.Error = failed, err.Error()
	}
	h.results.end(state, body)
}

func (h *Handler) result(w http.ResponseWriter, r *http.Request, _ string) error {
	if !r.URL.Query().Has("runId") {
		return problems{{Type: "missing", Loc: []string{"query", "runId"}, Msg: "Field required"}}
	}
	id := r.URL.Query().Get("runId")
	state, body, err := h.results.read(id)
	if err != nil {
		run := h.liveRun(id)
		if run == nil {
			return err
		}
		state = runState{RunID: id, Workspace: run.Workspace, Status: running}
	}
	if body == nil {
		return reply(w, http.StatusOK, state)
	}
	defer body.Close()
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.Copy(w, body) // A client that has left can read it again.
	return nil
}

func (h *Handler) liveRun(id string) *servermodes.Run {
	for _, run := range h.engine.Runs() {
		if run.ID == id {
			return run
		}
	}
	return nil
}

// cancel answers once the workspace is free and the outcome can be read.
func (h *Handler) cancel(w http.ResponseWriter, _ *http.Request, id string) error {
	run := h.liveRun(id)
	if run != nil {
		run.Cancel()
		_, _ = run.Wait() // The outcome belongs to whoever started it.
	}
	if stored := h.results.awaitEnd(id); !stored && run == nil {
		return errRunNotFound
	}
	return reply(w, http.StatusOK, runState{RunID: id, Status: cancelled})
}

func (h *Handler) status(w http.ResponseWriter, _ *http.Request, _ string) error {
	out := struct {
		BusyWorkspaces []string   `json:"busyWorkspaces"`
		Runs           []runState `json:"runs"`
	}{[]string{}, []runState{}}
	live := h.engine.Runs()
	started := map[string]time.Time{}
	for _, record := range h.results.unread() {
		started[record.RunID] = record.Started
		out.Runs = append(out.Runs, runState{RunID: record.RunID, Workspace: record.Workspace, Status: record.Status})
	}
	for _, run := range live {
		out.BusyWorkspaces = append(out.BusyWorkspaces, run.Workspace)
		if _, listed := started[run.ID]; !listed {
			started[run.ID] = run.Started
			out.Runs = append(out.Runs, runState{RunID: run.ID, Workspace: run.Workspace, Status: running})
		}
	}
	slices.Sort(out.BusyWorkspaces)
	slices.SortFunc(out.Runs, func(a, b runState) int { return started[a.RunID].Compare(started[b.RunID]) })
	return reply(w, http.StatusOK, out)
}
