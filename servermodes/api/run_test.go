package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/standin"
)

func TestTheShapesOfARun(t *testing.T) {
	f := start(t)
	for body, want := range map[string]string{
		`{"prompt":"hi"}`:                               "exitCode runId text workspace",
		`{"prompt":"hi","includeRaw":true}`:             "exitCode runId stderr stdout text workspace",
		`{"prompt":"hi","eventMode":"full"}`:            "events exitCode runId sessionId text usage workspace",
		`{"prompt":"hi","branch":"b"}`:                  "branch commits exitCode runId text uncommitted workspace",
		`{"prompt":"hi","jsonSchema":{"type":"array"}}`: "attempts events exitCode jsonRetries parseError runId sessionId text usage workspace",
	} {
		var fields map[string]json.RawMessage
		f.check(json.Unmarshal([]byte(f.want(200, "POST /run "+body)), &fields))
		if got := strings.Join(slices.Sorted(maps.Keys(fields)), " "); got != want {
			t.Errorf("%s gives the fields %s, want %s", body, got, want)
		}
	}
	f.agent.Script(standin.Reply{ExitCode: 3, Stderr: "it broke"})
	f.want(200, `POST /run {"prompt":"hi"}`, `"exitCode":3`, "it broke")
}

func TestOptionsReachTheAgent(t *testing.T) {
	f := start(t)
	f.want(200, `POST /run {"prompt":"-p","workspace":"a/b","model":"opus","thinking":"max","toolsAllowlist":["Read"],"systemPrompt":"Be brief","resume":"abc"}`)
	call := f.agent.Last()
	for name, want := range map[string]string{"--model": "opus", "--effort": "max", "--tools": "Read", "--resume": "abc"} {
		if got, _ := call.Option(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if call.Prompt != "-p" || call.SystemPrompt != "Be brief" || !strings.HasSuffix(call.Dir, "/a/b") {
		t.Errorf("called with %+v", call)
	}
}

func TestRefusals(t *testing.T) {
	f := start(t)
	f.want(422, `POST /run {}`, `"loc":["body","prompt"]`)
	f.want(422, `POST /run {"prompt":`)
	f.want(422, `POST /run {"prompt":7}`)
	f.want(422, `POST /run {"prompt":"x","extraArgs":["--settings","{}"]}`)
	f.want(400, `POST /run {"prompt":"x","workspace":"../x"}`)
	f.want(413, `POST /run {"prompt":"`+strings.Repeat("x", 17<<20)+`"}`)
	f.want(422, "GET /run/result")
	f.want(404, "GET /run/result?runId=../x")
	f.want(404, "DELETE /run/unknown")
	f.want(405, "PUT /run")
	if calls := f.agent.Calls(); len(calls) > 0 {
		t.Errorf("the agent was started %d times", len(calls))
	}
}

func TestEveryRouteButThePublicOnesIsGuarded(t *testing.T) {
	f := start(t)
	try := func(want int, headers ...string) {
		for _, route := range f.handler.routes {
			public := slices.Contains([]string{"/healthz", "/openapi.json", "/docs"}, route.path)
			if got, _ := f.send(route.method, route.path, nil, headers...); public && got != 200 || !public && got != want {
				t.Errorf("%s %s with %q gives %d", route.method, route.path, headers, got)
			}
		}
	}
	try(401, "Authorization", "")
	try(401, "Authorization", "Bearer "+token+"x")
	f.serve("")
	try(421, "Host", "rebound.example")
	try(403, "Origin", "https://page.example")
	f.want(200, "GET /status")
}

func TestTheDocumentHasExactlyTheRoutes(t *testing.T) {
	f := start(t)
	var parsed struct {
		Paths map[string]map[string]json.RawMessage
	}
	f.check(json.Unmarshal([]byte(f.want(200, "GET /openapi.json")), &parsed))
	var documented, served []string
	for path, operations := range parsed.Paths {
		delete(operations, "parameters")
		for method := range operations {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range f.handler.routes {
		served = append(served, route.method+" "+route.path)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(served)), slices.Sorted(slices.Values(documented))); diff != "" {
		t.Error(diff)
	}
}

func TestAnAsyncRunIsListedAndCancelled(t *testing.T) {
	f := start(t, standin.Reply{Shell: "sleep 1000"})
	id := decode(f.want(200, `POST /run {"prompt":"slow","async":true}`, `"status":"running"`)).RunID
	f.want(409, `POST /run {"prompt":"second"}`)
	f.want(200, "GET /status", id, `"busyWorkspaces":["`)
	f.want(200, "DELETE /run/"+id, `"cancelled"`)
	f.want(200, "GET /run/result?runId="+id, `"cancelled"`)
	f.want(200, "GET /status", `"busyWorkspaces":[]`)
}

func TestAResultOutlastsARestartAndItsFirstRead(t *testing.T) {
	f := start(t, standin.Reply{}, standin.Reply{Shell: "sleep 1000"})
	done := decode(f.want(200, `POST /run {"prompt":"kept","async":true}`)).RunID
	f.handler.Wait()
	cut := decode(f.want(200, `POST /run {"prompt":"slow","async":true}`)).RunID
	f.serve(token)
	f.want(200, "GET /run/result?runId="+cut, `"status":"failed"`, "the server stopped")
	for range 2 {
		f.want(200, "GET /run/result?runId="+done, `"status":"completed"`, "echo: kept")
	}
	f.handler.results.mu.Lock()
	f.handler.results.now = func() time.Time { return time.Now().Add(keepRead + time.Second) }
	f.handler.results.mu.Unlock()
	f.want(404, "GET /run/result?runId="+done)
}

func TestTwoHundredClientsOverFiftyWorkspaces(t *testing.T) {
	const clients, workspaces = 200, 50
	f := start(t, standin.Reply{Shell: `mkdir held || echo "$PROMPT" >>../overlaps; echo "$PROMPT" >>log; rmdir held`})
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			prompt, workspace, async := fmt.Sprint("client ", client), fmt.Sprint("w", client%workspaces), client%3 == 0
			status, text := http.StatusConflict, ""
			for ; status == http.StatusConflict; time.Sleep(50 * time.Millisecond) {
				status, text = f.send("POST", "/run", strings.NewReader(fmt.Sprintf(`{"prompt":%q,"workspace":%q,"async":%t}`, prompt, workspace, async)))
			}
			if async {
				text = f.poll(decode(text).RunID)
			}
			if result := decode(text); result.Text != "echo: "+prompt || !strings.HasSuffix(result.Workspace, "/"+workspace) {
				t.Errorf("%s got %d %s", prompt, status, text)
			}
		})
	}
	all.Wait()
	for n := range workspaces {
		if log := f.read(fmt.Sprint("w", n, "/log")); strings.Count(log, "\n") != clients/workspaces {
			t.Errorf("workspace %d ran: %q", n, log)
		}
	}
	if overlaps := f.read("overlaps"); overlaps != "" {
		t.Errorf("these shared a workspace with another run: %q", overlaps)
	}
	for _, call := range f.agent.Calls() {
		if folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", call.PID)); folder == call.Dir {
			t.Errorf("the agent of %s is still there", call.Prompt)
		}
	}
	f.want(200, "GET /status", `{"busyWorkspaces":[],"runs":[]}`)
}
