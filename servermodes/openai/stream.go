package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"agentbox/servermodes"
)

// frameTimeout keeps a client that has stopped reading from holding its workspace.
const frameTimeout = time.Minute

type chunk struct {
	stamp
	Object  string        `json:"object"`
	Choices []chunkChoice `json:"choices"`
	Usage   *usage        `json:"usage,omitempty"`
	extensions
}

type chunkChoice struct {
	Index        int     `json:"index"`
	Delta        delta   `json:"delta"`
	FinishReason *string `json:"finish_reason"`
}

type delta struct {
	Role      string     `json:"role,omitempty"`
	Content   *string    `json:"content,omitempty"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

// streamLive sends the agent's words as it produces them.
func (c *chat) streamLive(ctx context.Context, w http.ResponseWriter, keepAlive time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &stream{w: w, stamp: c.stamp, broken: cancel}
	// The first event can come before start returns.
	open := sync.OnceFunc(func() { s.delta(delta{Role: assistant, Content: new("")}) })
	c.run.OnEvent = func(event servermodes.Event) {
		open()
		if c.wire.StreamOptions.IncludeEvents {
			s.native(event)
		}
		if event.Text != "" {
			s.delta(delta{Content: &event.Text})
		}
	}
	run, err := c.start(ctx)
	if err != nil {
		return err
	}
	open()
	stop := s.keepAlive(keepAlive)
	result, err := run.Wait()
	stop()
	if err != nil {
		s.send("", asAPIError(err).body())
		s.done()
		return nil
	}
	c.finish(s, reply{}, result)
	return nil
}

// replay sends an answer that had to be checked whole.
func (c *chat) replay(w http.ResponseWriter, answer reply, result servermodes.Result) {
	s := &stream{w: w, stamp: c.stamp, broken: func() {}}
	for _, event := range result.Events {
		s.native(event)
	}
	for i := range answer.ToolCalls {
		answer.ToolCalls[i].Index = &i
	}
	s.delta(delta{Role: assistant})
	s.delta(delta{Content: answer.Content, ToolCalls: answer.ToolCalls})
	c.finish(s, answer, result)
}

func (c *chat) finish(s *stream, answer reply, result servermodes.Result) {
	s.chunk(chunk{Choices: []chunkChoice{{FinishReason: new(finishReason(answer, result))}}, extensions: c.extensions(result)})
	if c.wire.StreamOptions.IncludeUsage {
		s.chunk(chunk{Choices: []chunkChoice{}, Usage: usageOf(result)})
	}
	s.done()
}

// stream writes server-sent events. Its methods are safe for concurrent use.
type stream struct {
	w     http.ResponseWriter
	stamp stamp
	// broken is called when a frame cannot be sent.
	broken func()
	mu     sync.Mutex
}

func (s *stream) delta(d delta) { s.chunk(chunk{Choices: []chunkChoice{{Delta: d}}}) }

func (s *stream) chunk(c chunk) {
	c.stamp, c.Object = s.stamp, "chat.completion.chunk"
	s.send("", c)
}

func (s *stream) native(event servermodes.Event) { s.send("event: aicodebox.native\n", event) }

func (s *stream) done() { s.frame("", []byte("[DONE]")) }

func (s *stream) send(eventLine string, value any) {
	data, err := json.Marshal(value)
	if err != nil {
		s.broken()
		return
	}
	s.frame(eventLine, data)
}

func (s *stream) frame(eventLine string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// These count for the first frame only.
	s.w.Header().Set("Content-Type", "text/event-stream")
	s.w.Header().Set("Cache-Control", "no-cache")
	s.w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(frameTimeout)) // Not every writer has deadlines.
	if _, err := fmt.Fprintf(s.w, "%sdata: %s\n\n", eventLine, data); err != nil || control.Flush() != nil {
		s.broken()
	}
}

// keepAlive sends empty chunks until it is stopped. Unlike comments, every client can parse them.
func (s *stream) keepAlive(every time.Duration) (stop func()) {
	stopping := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for {
			select {
			case <-time.After(every):
				s.delta(delta{Content: new("")})
			case <-stopping:
				return
			}
		}
	})
	return func() {
		close(stopping)
		sender.Wait()
	}
}
