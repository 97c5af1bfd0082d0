// Package schema finds the JSON in an agent's answer and checks it against a JSON Schema.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// MaxBytes bounds a schema.
const MaxBytes = 1 << 20

// Schema is a compiled JSON Schema.
type Schema struct{ compiled *jsonschema.Schema }

// Compile checks a schema. A reference to a file or a URL is an error.
func Compile(document json.RawMessage) (*Schema, error) {
	if len(document) > MaxBytes {
		return nil, fmt.Errorf("invalid JSON schema: it is larger than %d MiB", MaxBytes>>20)
	}
	const location = "agentbox:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseRegexpEngine(compilePattern)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err == nil {
		err = compiler.AddResource(location, parsed)
	}
	var compiled *jsonschema.Schema
	if err == nil {
		compiled, err = compiler.Compile(location)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = errors.New(reasons(invalid.Err))
	}
	if err != nil {
		return nil, fmt.Errorf("invalid JSON schema: %w", err)
	}
	return &Schema{compiled}, nil
}

// Validate checks one JSON value.
func (s *Schema) Validate(value json.RawMessage) error {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return err
	}
	if err := s.compiled.Validate(parsed); err != nil {
		return errors.New(reasons(err))
	}
	return nil
}

// reasons puts the library's tree of causes on one line, without its heading.
func reasons(err error) string {
	lines := strings.Split(err.Error(), "\n")
	lines = lines[min(1, len(lines)-1):]
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, " -")
	}
	return fmt.Sprintf("%.2000s", strings.Join(lines, "; "))
}

// Match returns the first of an answer's Candidates that the schema accepts.
func (s *Schema) Match(answer string) (json.RawMessage, error) {
	var mismatch error
	for _, candidate := range Candidates(answer) {
		err := s.Validate(candidate)
		if err == nil {
			return candidate, nil
		}
		if mismatch == nil {
			mismatch = err
		}
	}
	if mismatch != nil {
		return nil, fmt.Errorf("response does not match schema: %w", mismatch)
	}
	return nil, fmt.Errorf("response is not valid JSON: %w", json.Unmarshal([]byte(answer), new(json.RawMessage)))
}

// Candidates returns the JSON values in an answer, compacted, likeliest first:
// all of it, its fenced blocks from the last, its first object, its first array.
func Candidates(answer string) []json.RawMessage {
	answer = strings.TrimSpace(answer)
	texts := []string{answer}
	if inner, ok := strings.CutPrefix(answer, "```"); ok {
		texts = append(texts, withoutLanguage(strings.TrimSuffix(inner, "```")))
	}
	for i, block := range slices.Backward(strings.Split(answer, "```")) {
		if i%2 == 1 {
			texts = append(texts, withoutLanguage(block))
		}
	}
	for _, opening := range []string{"{", "["} {
		var value json.RawMessage
		if at := strings.Index(answer, opening); at >= 0 && json.NewDecoder(strings.NewReader(answer[at:])).Decode(&value) == nil {
			texts = append(texts, string(value))
		}
	}
	var found []json.RawMessage
	seen := map[string]bool{}
	for _, text := range texts {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(text)) == nil && !seen[compact.String()] {
			seen[compact.String()] = true
			found = append(found, compact.Bytes())
		}
	}
	return found
}

func withoutLanguage(block string) string {
	if json.Valid([]byte(block)) {
		return block
	}
	return strings.TrimLeft(block, "abcdefghijklmnopqrstuvwxyzJSON")
}
