//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/scriptedmodel"
)

func commitScript(file string) scriptedmodel.Script {
	return scriptedmodel.Script{
		Command: fmt.Sprintf("echo by the agent >%s && git add . && git commit -m 'Add %[1]s'", file),
		Answer:  "Committed " + file,
	}
}

func TestTheRealAgentsCommit(t *testing.T) {
	whole := newProject(t).create()
	for name, pointAt := range map[string]func(string) scriptedmodel.Agent{"claude": scriptedmodel.Claude, "codex": scriptedmodel.Codex} {
		t.Run(name, func(t *testing.T) {
			p, script := whole.in(t), commitScript(name+".txt")
			model := scriptedmodel.New(script)
			provider := newServer(t, model)
			p.agentbox("allow", provider.rule())
			assert.Contains(t, p.agentbox(append([]string{"exec", "--"}, pointAt(provider.guestURL()).Prompt("Add a file")...)...), script.Answer)
			if !model.Saw("You are working in an agentbox sandbox") || !model.Saw(p.Dir) {
				t.Error("the model was not given the briefing")
			}
			assert.Contains(t, p.agentbox("diff"), "1 file changed", "+by the agent")
			p.agentbox("merge")
			assert.Contains(t, read(t, filepath.Join(p.Dir, name+".txt")), "by the agent")
		})
	}
}
