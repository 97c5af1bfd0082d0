//go:build e2e

package clients

import (
	"strings"
	"testing"

	"agentbox/internal/assert"
)

// api is a shell function: api PATH [curl's options].
const api = `api() { curl -sS "$URL$1" -H "Authorization: Bearer $API_TOKEN" -H "Content-Type: application/json" "${@:2}"; echo; }
field() { node -p "JSON.parse(require('fs').readFileSync(0)).$1"; }
`

func TestRESTRunsAndContinues(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		s.model.runs("env; echo work >work.txt && git add work.txt && git commit -qm 'Add work'")
		assert.Contains(t, s.shell(api+`api /run -d '{"prompt": "Remember the walrus", "branch": "fix", "appendSystemPrompt": "Be brief", "eventMode": "full"}'`),
			`"exitCode":0`, `"text":"Done."`, `"subject":"Add work"`, `"sequence":1`, `"output_tokens"`)
		s.model.saw("Be brief", "HOME=")
		if output := s.model.last().Output; strings.Contains(output, apiToken) || strings.Contains(output, mcpToken) {
			t.Errorf("the agent has a server's token:\n%s", output)
		}
		assert.Equal(t, "the branch", s.repo.Git("log", "-1", "--format=%s", "fix"), "Add work")

		s.model.says("A walrus.")
		s.shell(api + `api /run -d '{"prompt": "What was it?", "branch": "fix"}'`)
		s.model.saw("Remember the walrus")
		s.shell(api + `api /run -d '{"prompt": "What was it?", "branch": "fix", "noContinue": true}'`)
		assert.Equal(t, "a fresh conversation remembers", s.model.last().Mentions("Remember the walrus"), false)
	})
}

func TestRESTPollsForASchemaCheckedAnswer(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		s.model.says("Seven, I think.", `{"n": 7}`)
		assert.Contains(t, s.shell(api+`
			id=$(api /run -d '{"prompt": "Count", "workspace": "sums", "async": true,
				"jsonSchema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}}' | field runId)
			while [ "$(api "/run/result?runId=$id" | field status)" = running ]; do sleep 0.1; done
			api "/run/result?runId=$id"`), `"status":"completed"`, `"json":{"n":7}`)
	})
}

func TestRESTReportsAFailingProvider(t *testing.T) {
	eachAgent(t, func(t *testing.T, s *server) {
		s.model.fails()
		assert.Contains(t, s.shell(api+`api /run -d '{"prompt": "Work"}'`), `"exitCode":1`, `"stderr":"`)
	})
}

func TestRESTFilesWithCurl(t *testing.T) {
	assert.Contains(t, startBoth(t, "claude").shell(api+`
		curl -sS "$URL/healthz"
		echo 'print(1)' | api /files/app/src/main.py -X PUT --data-binary @-
		api /files; api /files/app/src; api /files/app/src/main.py
		api /files/app/src/main.py -X DELETE; api /status`),
		`{"ok":true,"adapter":"claude"}`, `{"name":"app","type":"dir"}`, `"size":9`, "print(1)", `{"status":"ok","path":"app/src/main.py"}`, `"busyWorkspaces":[]`)
}
