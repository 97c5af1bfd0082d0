package scriptedmodel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func post(model *Model, path, body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	model.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return answer
}

func TestEachTurnRunsTheCommandOnceAndAnswers(t *testing.T) {
	const prompt, answered = `{"role":"user","content":"a \"quoted\"\nprompt"}`, `{"role":"assistant","content":"Earlier"}`
	const result = `{"role":"user","content":[{"type":"tool_result","content":"printed"}]},{"role":"system","content":"note"}`
	for name, api := range map[string]struct{ path, opening, result, ending string }{
		"messages":            {"/prefix/v1/messages?beta=true", `{"stream":true,"tools":[{"name":"Bash"}],"messages":[`, result, "event: message_stop"},
		"messages, no stream": {"/v1/messages", `{"tools":[{"name":"Bash"}],"messages":[`, result, `"stop_reason"`},
		"responses":           {"/v1/responses", `{"input":[`, `{"type":"function_call_output","output":[{"text":"printed"}]}`, "event: response.completed"},
	} {
		t.Run(name, func(t *testing.T) {
			model := New(Script{Command: "COMMAND", Answer: "ANSWER"})
			expect := func(want string, history ...string) {
				t.Helper()
				got := post(model, api.path, api.opening+strings.Join(history, ",")+"]}").Body.String()
				if !strings.Contains(got, want) || !strings.Contains(got, api.ending) {
					t.Errorf("want %s, got %s", want, got)
				}
			}
			expect("COMMAND", prompt)
			expect("ANSWER", prompt, api.result)
			expect("COMMAND", prompt, api.result, answered, prompt)
			model.SetScript(Script{Answer: "OTHER"})
			expect("OTHER", prompt)
			if requests := model.Requests(); len(requests) != 4 || requests[1].Output != "printed" {
				t.Errorf("got %+v", requests)
			}
			if !model.Saw("\"quoted\"\nprompt") || model.Saw("never sent") {
				t.Error("Saw does not match the decoded text")
			}
		})
	}
}

func TestOtherRequestsAreRefused(t *testing.T) {
	model := New(Script{})
	for path, want := range map[string]int{"/v1/messages": http.StatusBadRequest, "/v1/models": http.StatusNotFound} {
		if got := post(model, path, "{").Code; got != want || len(model.Requests()) > 0 {
			t.Errorf("%s: got status %d and %d requests", path, got, len(model.Requests()))
		}
	}
}
