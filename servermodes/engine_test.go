package servermodes_test

import (
	"strings"
	"testing"

	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestBothAgentsAnswerAndStream(t *testing.T) {
	for _, name := range []string{servermodes.Claude, servermodes.Codex} {
		agent := standin.New(t, standin.Reply{Deltas: []string{"one ", "two"}})
		var streamed strings.Builder
		result := mustRun(t, newEngine(t, agent, servermodes.Config{Agent: name}), servermodes.Request{
			Prompt: "--count", OnEvent: func(event servermodes.Event) { streamed.WriteString(event.Text) },
		})
		if result.Text != "one two" || streamed.String() != "one two" || result.Usage.OutputTokens() != standin.OutputTokens {
			t.Errorf("%s streamed %q and gave %+v", name, &streamed, result)
		}
		if call := agent.Last(); call.Prompt != "--count" || call.SessionID != result.SessionID {
			t.Errorf("%s was called with %+v", name, call)
		}
	}
}
