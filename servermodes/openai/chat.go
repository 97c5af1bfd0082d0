package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"agentbox/servermodes"
	"agentbox/servermodes/internal/schema"
)

const idPrefix = "chatcmpl-"

// chat is one request on its way to the engine and back.
type chat struct {
	engine  *servermodes.Engine
	wire    *chatRequest
	run     servermodes.Request
	uploads *uploads
	// stamp starts the completion, or each of its chunks.
	stamp stamp
	// Each of these is nil unless the request asks for it.
	schema *answerSchema
	bridge *bridge
}

type answerSchema struct {
	document json.RawMessage
	compiled *schema.Schema
}

func (h *handler) chat(w http.ResponseWriter, r *http.Request) error {
	c, err := h.prepare(w, r)
	if err != nil {
		return err
	}
	if c.wire.Stream && c.schema == nil && c.bridge == nil {
		return c.streamLive(r.Context(), w, h.keepAlive)
	}
	c.run.KeepEvents = c.wire.StreamOptions.IncludeEvents
	run, err := c.start(r.Context())
	if err != nil {
		return err
	}
	result, err := run.Wait()
	if result.SessionID != "" {
		w.Header().Set(headerPrefix+"session-id", result.SessionID)
	}
	if err != nil {
		return c.explain(result, err)
	}
	answer, err := c.reply(result)
	switch {
	case err != nil:
		return err
	case c.wire.Stream:
		c.replay(w, answer, result)
	default:
		writeJSON(w, http.StatusOK, c.completion(answer, result))
	}
	return nil
}

func (h *handler) prepare(w http.ResponseWriter, r *http.Request) (*chat, error) {
	wire, err := readRequest(w, r)
	if err != nil {
		return nil, err
	}
	id := idPrefix + randomHex(12)
	c := &chat{
		engine: h.engine, wire: wire, uploads: newUploads(h.engine.Root(), id),
		stamp: stamp{ID: id, Created: time.Now().Unix(), Model: cmp.Or(wire.Model, h.engine.Agent())},
	}
	options := headers(r.Header)
	if c.run, err = options.request(); err != nil {
		return nil, err
	}
	if err := c.chooseSchema(); err != nil {
		return nil, err
	}
	if c.bridge, err = newBridge(wire, c.schema); err != nil {
		return nil, err
	}
	if err := c.uploads.collect(r.Context(), wire.Messages, h.fetcher); err != nil {
		return nil, err
	}
	if c.run.Prompt, err = userPrompt(wire.Messages); err != nil {
		return nil, err
	}
	c.run.SystemPrompt, c.run.Images = systemPrompt(wire.Messages), c.uploads.images
	c.run.Caller, c.run.Effort = "openai", wire.ReasoningEffort
	if model := withoutProvider(wire.Model); model != servermodes.Claude && model != h.engine.Agent() {
		c.run.Model = model
	}
	if c.bridge != nil {
		c.useBridge(options.get("no-tools") != "")
	}
	return c, nil
}

func withoutProvider(model string) string {
	return model[strings.Index(model, "/")+1:]
}

func (c *chat) chooseSchema() error {
	fromBody, err := c.wire.ResponseFormat.schema()
	if fromBody != nil {
		c.run.Schema = fromBody
	}
	if err != nil || c.run.Schema == nil {
		return err
	}
	compiled, err := schema.Compile(c.run.Schema)
	if err != nil {
		return failure(http.StatusUnprocessableEntity, "invalid_schema", "%v", err)
	}
	c.schema = &answerSchema{document: c.run.Schema, compiled: compiled}
	// An empty folder would have no conversation to continue.
	c.run.Temporary = !c.run.Continue
	return nil
}

func (c *chat) useBridge(ownToolsChosen bool) {
	// Codex cannot give up its tools, and the engine would refuse the request.
	if !ownToolsChosen && c.run.Tools == nil && c.engine.Agent() != servermodes.Codex {
		c.run.Tools = []string{}
	}
	if c.run.Tools != nil && len(c.run.Tools) == 0 {
		// The agent's own system prompt is about tools that it no longer has.
		c.run.SystemPrompt = paragraphs(c.run.SystemPrompt, c.bridge.instructions())
	} else {
		c.run.AppendSystemPrompt = paragraphs(c.run.AppendSystemPrompt, c.bridge.instructions())
	}
	// The schema applies only to an answer that calls nothing, which the bridge tells apart.
	c.run.Schema = nil
	c.run.Check = func(answer string) error {
		_, err := c.bridge.read(answer)
		return err
	}
}

func (c *chat) start(ctx context.Context) (*servermodes.Run, error) {
	if err := c.uploads.save(); err != nil {
		return nil, err
	}
	run, err := c.engine.Start(ctx, c.run)
	if err != nil {
		c.uploads.discard()
	}
	return run, err
}

func (c *chat) explain(result servermodes.Result, err error) error {
	if servermodes.KindOf(err) != servermodes.Rejected {
		return err
	}
	subject := "tool call"
	if c.schema != nil && (c.bridge == nil || !c.bridge.required && findCalls(result.Text) == nil) {
		subject = "json_schema"
	}
	return failure(http.StatusUnprocessableEntity, "answer_rejected", "%s validation failed after %d retries: %v", subject, len(result.Attempts)-1, err)
}

func (c *chat) reply(result servermodes.Result) (reply, error) {
	switch {
	case c.bridge != nil:
		return c.bridge.read(result.Text)
	case c.schema != nil:
		return textReply(string(result.JSON)), nil
	}
	return textReply(result.Text), nil
}
