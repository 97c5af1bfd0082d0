package schema

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// compilePattern also takes the lookarounds that JSON Schema allows and Go's
// engine lacks. Generated schemas use them, as zod's does for an email address.
func compilePattern(text string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(text, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = time.Second
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (p backtracking) MatchString(text string) bool {
	matched, err := p.Regexp.MatchString(text)
	return matched && err == nil
}
