package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 256 << 10
	// space includes the no-break spaces of text that was copied from a web page.
	space = `[\s\p{Zs}]`
)

var (
	lineEndPattern    = regexp.MustCompile(`\r\n?|\n`)
	assignmentPattern = regexp.MustCompile(`^(?:export` + space + `+)?([^\s\p{Zs}=]{1,80})` + space + `*=(.*)$`)
	quotedPattern     = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')` + space + `*(?:#.*)?$`)
	commentPattern    = regexp.MustCompile(space + `#.*`)
)

func readFile(path string) ([]setting, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// The defaults may allow more than the file that was meant.
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which is missing; mend the link or delete it", path, target)
		}
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the settings: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is over %d KiB, which is too large for a settings file", path, maxFileSize>>10)
	case slices.Contains(text, 0):
		return nil, fmt.Errorf("%s holds NUL bytes; save it as UTF-8 text", path)
	}
	return parseLines(path, string(text))
}

func parseLines(path, text string) ([]setting, error) {
	var settings []setting
	for index, line := range lineEndPattern.Split(text, -1) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		origin := fmt.Sprintf("%s, line %d", path, index+1)
		key, value, err := parseAssignment(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		earlier := slices.IndexFunc(settings, func(s setting) bool { return s.key.name == key.name })
		if earlier < 0 {
			settings = append(settings, setting{key, value, origin})
		} else if settings[earlier].value != value {
			return nil, fmt.Errorf("%s: %s has another value in %s; keep one of the two", origin, key.name, settings[earlier].origin)
		}
	}
	return settings, nil
}

func parseAssignment(line string) (key, string, error) {
	match := assignmentPattern.FindStringSubmatch(line)
	if match == nil {
		return key{}, "", errors.New("expected KEY=VALUE, or a comment that starts with #")
	}
	known, err := findKey(match[1])
	if err != nil {
		return key{}, "", err
	}
	value := strings.TrimSpace(match[2])
	if quoted := quotedPattern.FindStringSubmatch(value); quoted != nil {
		return known, strings.TrimSpace(quoted[1] + quoted[2]), nil
	}
	value = strings.TrimSpace(commentPattern.ReplaceAllString(match[2], ""))
	if strings.ContainsAny(value, `"'`) {
		return key{}, "", fmt.Errorf("%s: put one pair of quotes around the whole value, or none", known.name)
	}
	return known, value, nil
}

func findKey(name string) (key, error) {
	const prefix = "AGENTBOX_"
	if index := slices.IndexFunc(keys(), func(k key) bool { return k.name == name }); index >= 0 {
		return keys()[index], nil
	}
	meant := prefix + strings.TrimPrefix(strings.ToUpper(name), prefix)
	nearest := slices.MinFunc(keys(), func(a, b key) int {
		return cmp.Compare(levenshtein.ComputeDistance(meant, a.name), levenshtein.ComputeDistance(meant, b.name))
	})
	return key{}, fmt.Errorf("unknown key %+q; the nearest known key is %s", name, nearest.name)
}

// asUTF8 decodes text that may start with a byte-order mark.
func asUTF8(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}
