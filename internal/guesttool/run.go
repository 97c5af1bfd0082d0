package guesttool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"agentbox/internal/jobs"
	"agentbox/servermodes"
)

const (
	// runCaller keeps the conversations of `agentbox run -p` apart from those of the server's clients.
	runCaller        = "run"
	exitStopped      = 130
	commitsInReceipt = 20
)

// engineFor makes an engine for the owner's own run, which may pass the agent any argument.
func (t Tool) engineFor(spec jobs.Spec) (*servermodes.Engine, servermodes.Request, error) {
	settings, err := t.serverSettings(slices.Concat(os.Environ(), spec.Env))
	if err == nil && spec.Run == nil {
		err = errors.New("the host's request names no run")
	}
	if err != nil {
		return nil, servermodes.Request{}, err
	}
	settings.Engine.AllowedArgs = []string{"*"}
	engine, err := servermodes.New(settings.Engine)
	run := spec.Run
	return engine, servermodes.Request{
		Prompt: run.Prompt, Agent: cmp.Or(run.Agent, settings.Engine.Agent), Workspace: run.Workspace, Branch: run.Branch, Base: run.Base,
		Model: run.Model, Effort: run.Effort, SystemPrompt: run.SystemPrompt, AppendSystemPrompt: run.AppendSystemPrompt,
		Schema: run.Schema, Resume: run.Resume, Continue: !run.NoContinue, Caller: runCaller,
		Timeout: run.Timeout, ExtraArgs: run.Args, ListChanges: true,
	}, err
}

// runJob does one prompt. Its output goes to the job's log if detached is set,
// which is then called once the run is under way.
func (t Tool) runJob(ctx context.Context, spec jobs.Spec, detached func(jobs.Job)) error {
	engine, request, err := t.engineFor(spec)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	title := fmt.Sprintf("%.60s", strings.Join(strings.Fields(fmt.Sprintf("%.1000s", request.Prompt)), " "))
	job, err := jobStore().Begin(jobs.Job{Detached: detached != nil, Agent: request.Agent, Branch: request.Branch, Title: title}, stop)
	if err != nil {
		return err
	}
	abandon := func(err error) error {
		job.Detached = false
		return errors.Join(err, job.End(exitFailure))
	}
	destination := t.Stdout
	if job.Detached {
		log, err := os.Create(job.LogFile())
		if err != nil {
			return abandon(err)
		}
		defer log.Close()
		destination = log
	}
	output := jobs.NewOutput(destination)
	printer := &resultPrinter{format: spec.Run.Format, narrate: job.Detached && request.Schema == nil, out: output.Stdout()}
	request.OnEvent, request.Stderr = printer.event, output.Stderr()
	run, err := engine.Start(ctx, request)
	if servermodes.KindOf(err) == servermodes.Busy {
		err = fmt.Errorf("%w\nwork beside it with --branch NAME, or see it with: agentbox status", err)
	}
	if err != nil {
		return abandon(err)
	}
	if job.Detached {
		detached(job.Job)
	}
	result, failure := run.Wait()
	err = printer.finish(result, failure)
	if failure != nil {
		fmt.Fprintf(output.Stderr(), "agentbox: %v\n", failure)
	}
	receipt := receiptOf(result.Changes)
	receipt.ExitCode, receipt.Started, receipt.Ended = exitCodeOf(result, failure), job.Started, time.Now()
	receipt.SessionID, receipt.InputTokens, receipt.OutputTokens = result.SessionID, result.Usage.InputTokens(), result.Usage.OutputTokens()
	// The record comes first, so that whoever has the receipt finds the job ended.
	job.State, job.ExitCode, job.Ended = jobs.Ended, receipt.ExitCode, receipt.Ended
	return errors.Join(err, job.Save(), output.End(receipt), job.End(receipt.ExitCode))
}

// exitCodeOf is the agent's status as a shell would give it.
func exitCodeOf(result servermodes.Result, failure error) int {
	switch {
	case failure == nil:
		return 0
	case servermodes.KindOf(failure) == servermodes.Cancelled:
		return exitStopped
	case result.ExitCode < 0:
		return 128 - result.ExitCode
	}
	return cmp.Or(result.ExitCode, exitFailure)
}

func receiptOf(changes *servermodes.Changes) jobs.Receipt {
	receipt := jobs.Receipt{
		Branch: changes.Branch, CommitCount: len(changes.Commits), Uncommitted: len(changes.Uncommitted), ChangesError: changes.Error,
	}
	for _, commit := range changes.Commits[:min(len(changes.Commits), commitsInReceipt)] {
		receipt.Commits = append(receipt.Commits, fmt.Sprintf("%.8s %.200s", commit.ID, commit.Subject))
	}
	return receipt
}

// resultPrinter writes a run's standard output in one of claudebox's formats.
type resultPrinter struct {
	format string
	// narrate has the text format give all the agent's words as they come, not only the last.
	narrate bool
	out     io.Writer

	spoke      bool
	lastResult json.RawMessage
	err        error
}

func (p *resultPrinter) print(text string) {
	_, err := io.WriteString(p.out, text)
	p.err = cmp.Or(p.err, err)
}

func (p *resultPrinter) event(event servermodes.Event) {
	switch {
	case p.format == jobs.StreamJSON:
		p.print(string(event.Record) + "\n")
	case p.format == jobs.JSON && event.Type == "result":
		p.lastResult = event.Record
	case p.format == jobs.Text && p.narrate && event.Text != "":
		p.spoke = true
		p.print(event.Text)
	}
}

func (p *resultPrinter) finish(result servermodes.Result, failure error) error {
	switch {
	case p.format == jobs.StreamJSON:
	case p.format == jobs.JSON:
		record, err := resultRecord(p.lastResult, result, failure)
		if err != nil {
			return err
		}
		p.print(string(record) + "\n")
	case p.spoke:
		p.print("\n")
	case failure != nil:
	case result.JSON != nil:
		p.print(string(result.JSON) + "\n")
	default:
		p.print(result.Text + "\n")
	}
	return p.err
}

// resultRecord is Claude Code's own last record, with the engine's verdict laid
// over it. Where there is none, as from Codex, it has the same main fields.
func resultRecord(native json.RawMessage, result servermodes.Result, failure error) ([]byte, error) {
	verdict := struct {
		Type       string            `json:"type"`
		IsError    bool              `json:"is_error"`
		Result     string            `json:"result"`
		SessionID  string            `json:"session_id"`
		Usage      servermodes.Usage `json:"usage,omitempty"`
		Structured json.RawMessage   `json:"structured_output,omitempty"`
	}{"result", failure != nil, cmp.Or(string(result.JSON), result.Text), result.SessionID, result.Usage, result.JSON}
	record := object{"subtype": json.RawMessage(`"success"`)}
	if failure != nil {
		verdict.Result, record["subtype"] = failure.Error(), json.RawMessage(`"error_during_execution"`)
	}
	overlay, err := json.Marshal(verdict)
	if err == nil && native != nil {
		err = json.Unmarshal(native, &record)
		delete(record, "structured_output")
	}
	if err := errors.Join(err, json.Unmarshal(overlay, &record)); err != nil {
		return nil, err
	}
	return json.Marshal(record)
}
