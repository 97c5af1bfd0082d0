package yamlfile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Text returns a scalar as it was typed.
func (v Value) Text() string {
	if v.node.Kind != yaml.ScalarNode {
		v.Failf("this must be text; put quotes round a value that starts with { or [")
	}
	return v.node.Value
}

// Word is Text without the space around it.
func (v Value) Word() string { return strings.TrimSpace(v.Text()) }

// Bool also takes the yes, no, on and off of older YAML.
func (v Value) Bool() bool {
	var value bool
	if v.node.Decode(&value) != nil {
		v.Failf("%.60q is neither true nor false; write one of them, without quotes", v.node.Value)
	}
	return value
}

// Int returns a decimal number, quoted or not. Example shows a good one.
func (v Value) Int(example string) int64 {
	value, err := strconv.ParseInt(strings.TrimSpace(v.node.Value), 10, 64)
	if err != nil {
		v.Failf("%+.60q is not a whole number; write one like %s", v.node.Value, example)
	}
	return value
}
