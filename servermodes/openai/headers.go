package openai

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentbox/servermodes"
)

const headerPrefix = "x-aicodebox-"

// headers holds the options that OpenAI's protocol has no field for.
type headers http.Header

func (h headers) get(name string) string { return http.Header(h).Get(headerPrefix + name) }

func (h headers) getOrAlias(name string) string {
	return cmp.Or(h.get(name), http.Header(h).Get("x-claude-"+name))
}

func isYes(value string) bool {
	return slices.Contains([]string{"1", "true", "yes"}, strings.ToLower(value))
}

// request returns the part of a run that the headers decide.
func (h headers) request() (request servermodes.Request, err error) {
	request = servermodes.Request{
		Workspace:          h.getOrAlias("workspace"),
		Continue:           isYes(h.getOrAlias("continue")),
		AppendSystemPrompt: h.getOrAlias("append-system-prompt"),
		Resume:             h.get("resume"),
		Branch:             h.get("branch"),
	}
	if request.Schema, err = h.object("json-schema"); err != nil {
		return request, err
	}
	if request.ExtraArgs, err = h.list("extra-args"); err != nil {
		return request, err
	}
	if request.Tools, err = h.list("tools-allowlist"); err != nil {
		return request, err
	}
	if isYes(h.get("no-tools")) {
		request.Tools = []string{}
	}
	request.Timeout, err = h.duration("timeout-seconds")
	return request, err
}

func (h headers) object(name string) (json.RawMessage, error) {
	if h.get(name) == "" {
		return nil, nil
	}
	var value json.RawMessage
	if err := json.Unmarshal([]byte(h.get(name)), &value); err != nil {
		return nil, badRequest("%s%s: invalid JSON: %v", headerPrefix, name, err)
	}
	if !isObject(value) {
		return nil, badRequest("%s%s: must be a JSON object", headerPrefix, name)
	}
	return value, nil
}

// list reads a JSON array or a comma list. It is nil only if the header is absent or empty.
func (h headers) list(name string) ([]string, error) {
	value := h.get(name)
	if value == "" {
		return nil, nil
	}
	items := []string{}
	if strings.HasPrefix(value, "[") {
		if err := json.Unmarshal([]byte(value), &items); err != nil {
			return nil, badRequest("%s%s: invalid JSON array: %v", headerPrefix, name, err)
		}
		return items, nil
	}
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func (h headers) duration(name string) (time.Duration, error) {
	if h.get(name) == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseInt(h.get(name), 10, 64)
	switch {
	case err != nil:
		return 0, badRequest("%s%s: must be an integer, got '%s'", headerPrefix, name, h.get(name))
	case seconds <= 0:
		// To the engine, zero means its own default.
		return -1, nil
	}
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second, nil
}
