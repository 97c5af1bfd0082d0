// Package yamlfile reads hand-written YAML strictly, and reports each problem
// with its line, its key and the fix.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const (
	maxBytes    = 1 << 20
	maxProblems = 20
)

// Value is a node of a file, with the key that leads to it.
type Value struct {
	node     *yaml.Node
	key      string
	line     int
	path     string
	problems *[]error
}

// Fields has a reader for each key that a mapping may hold.
type Fields map[string]func(Value)

// Read hands the top of the file to read, and returns the problems found.
func Read(path string, read func(Value)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxBytes {
		return fmt.Errorf("%s is larger than 1 MiB; keep long instructions in the project and name their files", path)
	}
	top := &yaml.Node{Kind: yaml.MappingNode, Line: 1}
	for decoder, found := yaml.NewDecoder(bytes.NewReader(data)), false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return syntaxError(path, data, err)
		}
		if isNull(document.Content[0]) {
			continue
		}
		if found {
			return fmt.Errorf("%s: line %d: a second document starts here; remove the --- line", path, document.Line)
		}
		top, found = document.Content[0], true
	}
	var problems []error
	read(Value{node: top, line: top.Line, path: path, problems: &problems})
	return errors.Join(problems...)
}

func syntaxError(path string, data []byte, err error) error {
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	fix := `indent with spaces, and put quotes round a value that starts with * @ or { or holds ": "`
	switch {
	case strings.Contains(reason, "UTF-") || strings.Contains(reason, "control characters"):
		fix = "save the file as UTF-8 text"
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("```")):
		fix = "remove the ``` lines around it"
	case bytes.ContainsRune(data, '\u00a0'):
		fix = "it holds a no-break space, as pasted from a web page; type a plain one"
	}
	return fmt.Errorf("%s: %s; %s", path, reason, fix)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// Failf records a problem with this value.
func (v Value) Failf(format string, args ...any) {
	if len(*v.problems) == maxProblems {
		return
	}
	place := fmt.Sprintf("%s: line %d", v.path, v.line)
	if v.key != "" {
		place += ": " + v.key
	}
	*v.problems = append(*v.problems, fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...)))
}

// Line is where the value stands.
func (v Value) Line() int { return v.line }

func (v Value) child(node *yaml.Node, key string, line int) Value {
	v.node, v.key, v.line = cmp.Or(node.Alias, node), key, line
	return v
}

// Entry is one key of a mapping and its value.
type Entry struct{ Key, Value Value }

// Entries lists a mapping, with what << merges into it.
func (v Value) Entries() []Entry { return v.entries(map[*yaml.Node]bool{}) }

func (v Value) entries(visited map[*yaml.Node]bool) (entries []Entry) {
	if visited[v.node] || isNull(v.node) {
		return nil
	}
	visited[v.node] = true
	if v.node.Kind != yaml.MappingNode {
		v.Failf(`write this as "key: value" lines, with a space after each colon`)
		return nil
	}
	var merged []Entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		value := v.child(pair[1], name, line)
		switch {
		case pair[0].ShortTag() == "!!merge":
			for _, source := range value.Items() {
				merged = append(merged, source.entries(visited)...)
			}
		case lines[name] != 0:
			value.Failf("already set on line %d; remove one of the two", lines[name])
		default:
			lines[name] = line
			entries = append(entries, Entry{v.child(pair[0], name, line), value})
		}
	}
	for _, entry := range merged {
		if lines[entry.Key.key] == 0 {
			lines[entry.Key.key] = entry.Key.line
			entries = append(entries, entry)
		}
	}
	return entries
}

// Mapping reads each key that has a value. A key that only holds an anchor for
// use elsewhere may have any name.
func (v Value) Mapping(fields Fields) {
	for _, entry := range v.Entries() {
		read, known := fields[entry.Key.key]
		switch {
		case known && !isNull(entry.Value.node):
			read(entry.Value)
		case !known && (v.key != "" || entry.Value.node.Anchor == ""):
			v.child(v.node, "", entry.Key.line).Failf("unknown key %+.60q; the nearest known key here is %s", entry.Key.key, nearest(entry.Key.key, fields))
		}
	}
}

func nearest(name string, fields Fields) string {
	name = strings.ToLower(name[:min(len(name), 60)])
	return slices.MinFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(name, a), levenshtein.ComputeDistance(name, b))
	})
}

// Items lists a sequence. Any other value is a list of one.
func (v Value) Items() []Value {
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(node, v.key, node.Line)
	}
	return items
}
