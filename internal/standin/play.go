package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Main plays the agent and exits, if this process was started as one.
func Main() {
	if len(os.Args) < 4 || os.Args[1] != marker {
		return
	}
	code, err := play(os.Args[2], Call{Agent: os.Args[3], Args: os.Args[4:], Env: os.Environ(), PID: os.Getpid()})
	if err != nil {
		fmt.Fprintln(os.Stderr, "stand-in:", err)
		code = 99
	}
	os.Exit(code)
}

func play(dir string, call Call) (int, error) {
	prompt, err := io.ReadAll(os.Stdin)
	if err != nil {
		return 0, err
	}
	call.Prompt = string(prompt)
	call.Dir, _ = os.Getwd()
	call.SystemPrompt, call.AppendSystemPrompt = call.file("--system-prompt-file"), call.file("--append-system-prompt-file")
	claudeSession, _ := call.Option("--resume")
	codexSession, _ := call.Option("resume")
	call.SessionID = cmp.Or(claudeSession, strings.TrimPrefix(codexSession, "--last"), fmt.Sprintf("00000000-0000-4000-8000-%012d", call.PID))
	reply, err := takeReply(dir, call)
	if err != nil {
		return 0, err
	}
	if reply.Shell != "" {
		shell := exec.Command("sh", "-c", reply.Shell)
		shell.Env, shell.Stderr = append(os.Environ(), fmt.Sprintf("PROMPT=%.1000s", call.Prompt)), os.Stderr
		if err := shell.Run(); err != nil {
			return 0, err
		}
	}
	fmt.Fprint(os.Stderr, reply.Stderr)
	if reply.ExitCode != 0 && reply.Failure == "" {
		return reply.ExitCode, nil
	}
	reply.Text = cmp.Or(reply.Text, strings.Join(reply.Deltas, ""), string(reply.Structured), "echo: "+call.Prompt)
	if call.Agent == "codex" {
		playCodex(call, reply)
	} else {
		playClaude(call, reply)
	}
	return reply.ExitCode, nil
}

func (c Call) file(option string) string {
	path, _ := c.Option(option)
	text, _ := os.ReadFile(path)
	return string(text)
}

// takeReply records the call under the first free number, and returns that number's reply.
func takeReply(dir string, call Call) (Reply, error) {
	var replies []Reply
	script, err := os.ReadFile(filepath.Join(dir, "script"))
	if err == nil {
		err = json.Unmarshal(script, &replies)
	}
	if err != nil {
		return Reply{}, err
	}
	draft := filepath.Join(dir, fmt.Sprint("draft-", call.PID))
	record, err := json.Marshal(call)
	if err = errors.Join(err, os.WriteFile(draft, record, 0o600)); err != nil {
		return Reply{}, err
	}
	defer os.Remove(draft)
	for n := 0; ; n++ {
		if err := os.Link(draft, callFile(dir, n)); !errors.Is(err, fs.ErrExist) {
			return replies[min(n, len(replies)-1)], err
		}
	}
}

type fields map[string]any

func emit(record fields) { _ = json.NewEncoder(os.Stdout).Encode(record) }

func (r Reply) printLines() {
	for _, line := range r.Lines {
		fmt.Println(line)
	}
}

func (r Reply) waitAtGate() {
	for r.Gate != "" {
		if _, err := os.Stat(r.Gate); err == nil {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func usage() fields { return fields{"input_tokens": InputTokens, "output_tokens": OutputTokens} }

func playClaude(call Call, reply Reply) {
	emit(fields{"type": "system", "subtype": "init", "session_id": call.SessionID})
	reply.printLines()
	if len(reply.Deltas) == 0 && reply.Failure == "" {
		reply.Deltas = []string{reply.Text}
	}
	for _, text := range reply.Deltas {
		emit(fields{"type": "stream_event", "event": fields{"type": "content_block_delta", "delta": fields{"type": "text_delta", "text": text}}})
		reply.waitAtGate()
	}
	if reply.Failure == "" {
		emit(fields{"type": "assistant", "message": fields{"content": []fields{{"type": "text", "text": reply.Text}}}})
	}
	emit(fields{
		"type": "result", "subtype": "success", "is_error": reply.Failure != "", "result": cmp.Or(reply.Failure, reply.Text),
		"session_id": call.SessionID, "stop_reason": cmp.Or(reply.StopReason, "end_turn"), "usage": usage(), "structured_output": reply.Structured,
	})
}

func playCodex(call Call, reply Reply) {
	emit(fields{"type": "thread.started", "thread_id": call.SessionID})
	reply.printLines()
	reply.waitAtGate()
	if reply.Failure != "" {
		emit(fields{"type": "turn.failed", "error": fields{"message": reply.Failure}})
		return
	}
	emit(fields{"type": "item.completed", "item": fields{"type": "agent_message", "text": reply.Text}})
	emit(fields{"type": "turn.completed", "usage": usage()})
}
