package flagged

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentbox/internal/secrets"
)

var (
	media = named("*.png *.jpg *.jpeg *.gif *.webp *.avif *.ico *.bmp *.woff *.woff2 *.ttf *.otf *.mp3 *.mp4 *.ogg *.wav *.webm")
	// A version, a range or a tag has neither a colon nor a slash.
	foreignPackage = regexp.MustCompile(`[:/]|\.(tgz|tar|tar\.gz)$`)
	lockedURL      = regexp.MustCompile(`(?i)([a-z+]+://[^/"'\s]+)([^"'\s#?]*)`)
)

// compare applies a test to the old and new content. What cannot be read is flagged.
func (s *subject) compare(differs func(before, after []byte) bool) bool {
	if !s.New.isFile() {
		return s.New.Mode == Link
	}
	after, ok := s.content(s.New)
	var before []byte
	// What a file said under another name had no effect under this one.
	if s.Old.Path == s.New.Path {
		before, _ = s.content(s.Old)
	}
	return !ok || differs(before, after)
}

func hasNew(before, after []string) bool {
	known := map[string]bool{}
	for _, item := range before {
		known[item] = true
	}
	return slices.ContainsFunc(after, func(item string) bool { return !known[item] })
}

// gains tests for a match of the pattern that the old content lacked.
func gains(pattern string) func(*subject) bool {
	matches := regexp.MustCompile(pattern).FindAllString
	return func(s *subject) bool {
		return s.compare(func(before, after []byte) bool {
			return hasNew(matches(string(before), -1), matches(string(after), -1))
		})
	}
}

// compareJSON parses both sides, so that no escape or layout hides a field.
func (s *subject) compareJSON(differs func(before, after any) bool) bool {
	return s.compare(func(before, after []byte) bool {
		var old, current any
		_ = json.Unmarshal(bytes.TrimPrefix(before, []byte("\ufeff")), &old) // a broken file had no effect
		return json.Unmarshal(bytes.TrimPrefix(after, []byte("\ufeff")), &current) != nil || differs(old, current)
	})
}

func field(document any, dotted string) any {
	for name := range strings.SplitSeq(dotted, ".") {
		object, _ := document.(map[string]any)
		document = object[name]
	}
	return document
}

func jsonChanges(fields ...string) func(*subject) bool {
	return func(s *subject) bool {
		return s.compareJSON(func(before, after any) bool {
			return slices.ContainsFunc(fields, func(name string) bool {
				return field(after, name) != nil && !reflect.DeepEqual(field(before, name), field(after, name))
			})
		})
	}
}

func gainsPackageSource(s *subject) bool {
	sources := func(document any) (found []string) {
		for _, name := range []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides", "resolutions", "pnpm.overrides", "packageManager"} {
			found = append(found, foreignSources(name, field(document, name))...)
		}
		return found
	}
	return s.compareJSON(func(before, after any) bool { return hasNew(sources(before), sources(after)) })
}

func foreignSources(name string, value any) (found []string) {
	switch value := value.(type) {
	case string:
		if foreignPackage.MatchString(value) && !strings.HasPrefix(value, "workspace:") && !strings.HasPrefix(value, "catalog:") {
			found = append(found, name+" "+value)
		}
	case map[string]any:
		for key, inner := range value {
			found = append(found, foreignSources(key, inner)...)
		}
	}
	return found
}

// origins lists the servers, and the Git repositories, that a text names.
func origins(text string) (found []string) {
	for _, match := range lockedURL.FindAllStringSubmatch(text, -1) {
		if strings.Contains(match[1], "git") {
			found = append(found, match[1]+match[2])
		} else {
			found = append(found, match[1])
		}
	}
	return found
}

func gainsOrigin(s *subject) bool {
	return s.compare(func(before, after []byte) bool { return hasNew(origins(string(before)), origins(string(after))) })
}

// gainsResolvedOrigin passes over the home pages and funding links in npm's lock file.
func gainsResolvedOrigin(s *subject) bool {
	return s.compareJSON(func(before, after any) bool { return hasNew(resolvedOrigins(before), resolvedOrigins(after)) })
}

func resolvedOrigins(value any) (found []string) {
	object, _ := value.(map[string]any)
	for key, inner := range object {
		if text, isText := inner.(string); isText && (key == "resolved" || key == "version") {
			found = append(found, origins(text)...)
		}
		found = append(found, resolvedOrigins(inner)...)
	}
	return found
}

func ignoresLess(s *subject) bool {
	patterns := func(v Version) (ignored, excepted []string) {
		content, _ := s.content(v)
		for line := range strings.Lines(string(content)) {
			switch line = strings.TrimRight(line, " \r\n"); {
			case strings.HasPrefix(line, "!"):
				excepted = append(excepted, line)
			case line != "" && line[0] != '#':
				ignored = append(ignored, line)
			}
		}
		return ignored, excepted
	}
	ignoredBefore, exceptedBefore := patterns(s.Old)
	ignored, excepted := patterns(s.New)
	return s.Old.Path != s.New.Path || s.size(s.New) > maxContent || hasNew(ignored, ignoredBefore) || hasNew(exceptedBefore, excepted)
}

func isSecret(s *subject) bool {
	if !s.New.isFile() || !secrets.Suspect(s.New.Path) {
		return false
	}
	content, ok := s.content(s.New)
	return secrets.Judge(secrets.File{Path: s.New.Path, Content: content, Unread: !ok}) != ""
}

func (s *subject) hidesContent() bool { return s.Binary && s.New.isFile() && s.New.ID != s.Old.ID }

// isDisguisedText catches a script with a NUL in it, which still runs.
func (s *subject) isDisguisedText() bool {
	if !s.hidesContent() || s.size(s.Old) > maxContent {
		return false
	}
	content, ok := s.content(s.New)
	unreadable := 0
	for _, r := range string(content) {
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			unreadable++
		}
	}
	return ok && unreadable <= max(1, len(content)/10)
}

// isUnreadable spares pictures, fonts and sounds, unless they take a name that could be run.
func isUnreadable(s *subject) bool {
	if !s.Binary || !s.New.isFile() || s.disguised {
		return false
	}
	return s.New.Mode == Executable || slices.ContainsFunc(s.names, func(name string) bool { return !media.MatchString(name) })
}
