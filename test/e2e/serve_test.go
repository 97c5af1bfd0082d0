//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"

	"agentbox/internal/assert"
	"agentbox/internal/faketelegram"
	"agentbox/internal/scriptedmodel"
)

// withModel gives the sandbox's real claude a scripted model, for every way of starting it.
func (p project) withModel(script scriptedmodel.Script) (*scriptedmodel.Model, *server) {
	p.t.Helper()
	model := scriptedmodel.New(script)
	provider := newServer(p.t, model)
	p.agentbox("allow", provider.rule())
	p.agentbox(append([]string{"env", "set"}, scriptedmodel.Claude(provider.guestURL()).Env...)...)
	return model, provider
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySurfaceFromTheHost(t *testing.T) {
	p := newProject(t).create()
	model, provider := p.withModel(commitScript("run.txt"))

	answer, receipt := expect(t, 0, p.command("run", "-p", "Add a file", "--branch", "task"))
	assert.Contains(t, answer, "Committed run.txt")
	assert.Contains(t, receipt, "1 on task", "Add run.txt", " in, ", provider.rule())
	assert.Contains(t, p.agentbox("diff", ".", "task"), "+by the agent")

	model.SetScript(scriptedmodel.Script{Command: "sudo sleep 1001"})
	p.agentbox("run", "--detach", "-p", "Wait")
	eventually(t, "the command under sudo", func() bool { return p.guest("pgrep -cfx 'sleep 1001' || true") == "1" })
	p.agentbox("run", "stop")
	p.guestFails("pgrep -fx 'sleep 1001'")

	model.SetScript(scriptedmodel.Script{Answer: "Served."})
	lines := writeFile(t, "lines", p.agentbox("serve", "--detach", "--port", freePort(t)))
	paste := func(script string) string {
		t.Helper()
		stdout, _ := expect(t, 0, exec.Command("bash", "-ec", script, lines))
		return stdout
	}
	assert.Contains(t, paste(`eval "$(grep '^  curl' "$0")"`), `"text":"Served."`)
	assert.Contains(t, paste(`eval "$(grep '^  export' "$0")"
		curl -fsS "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" \
			--json '{"model": "haiku", "stream": true, "messages": [{"role": "user", "content": "Hello"}]}'`), `"content":"Served."`, "[DONE]")
	assert.Contains(t, paste(`claude() { url=$6 header=$8; }; eval "$(grep '^  claude' "$0")"
		post() { curl -fsS "$url" -H "$header" -H 'Accept: application/json, text/event-stream' "$@"; }
		session=$(post -i --json '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}' |
			grep -i ^mcp-session-id | tr -d '\r')
		post -H "$session" --json '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"run_prompt","arguments":{"prompt":"Hello"}}}'`), `"text":"Served."`)

	p.guest("pkill -KILL --parent $(pgrep -f '[j]ob work')")
	assert.Contains(t, paste(`eval "$(grep '^  curl' "$0")"`), `"text":"Served."`)
	assert.Contains(t, p.agentbox("status"), "restarted 1 time")
	p.agentbox("serve", "--stop")
	p.guestFails("pgrep -f '[j]ob serve'")
}

func TestANightlyJobEndsAsABranchToMerge(t *testing.T) {
	const chat = 123
	p := newProject(t).create()
	model, _ := p.withModel(commitScript("nightly.txt"))
	telegram := faketelegram.New(t)
	botURL := strings.Replace(telegram.URL, "127.0.0.1", "localhost", 1)
	t.Setenv("AGENTBOX_TELEGRAM_API_URL", botURL)
	t.Setenv("CLAUDEBOX_TELEGRAM_MODE_TOKEN", faketelegram.Token)
	p.Commit("newest.txt", "newest", "Made after the clone")

	soon := time.Now().Add(20 * time.Second)
	jobs := writeFile(t, "cron.yaml", fmt.Sprintf(`jobs:
  - {name: nightly, schedule: "%d %d %d * * *", branch: "cron/{job_name}", telegram_chat_id: %d, instruction: Add a file}`,
		soon.Second(), soon.Minute(), soon.Hour(), chat))
	p.agentbox("serve", "--detach", "--cron", jobs, "--telegram", writeFile(t, "telegram.yml", "allowed_chats: [123]"))
	eventually(t, "the job's message", func() bool { return len(telegram.Unread()) > 0 })
	report := telegram.Next(chat)
	assert.Contains(t, report.Text, "[nightly]", "Committed nightly.txt", "Commits on cron/nightly", "Add nightly.txt")

	eventually(t, "the message's filing", func() bool { return p.guest("find ~/.aicodebox -name telegram.json") != "" })
	model.SetScript(commitScript("reply.txt"))
	telegram.Post(chat, chat, models.Message{Text: "Add one more", ReplyToMessage: report.Message()})
	eventually(t, "the answer to the reply", func() bool { return len(telegram.Unread()) > 0 })
	assert.Contains(t, telegram.Next(chat).Text, "Committed reply.txt")

	assert.Contains(t, p.agentbox("cron", "history"), "nightly", "1 on cron/nightly")
	p.agentbox("serve", "--stop")
	lacks(t, p.agentbox("allowlist"), strings.TrimPrefix(botURL, "http://"))
	assert.Contains(t, p.agentbox("diff", "cron/nightly"), "2 commits")
	p.agentbox("merge", "cron/nightly")
	assert.Contains(t, p.Git("ls-files"), "newest.txt", "nightly.txt", "reply.txt")
}
