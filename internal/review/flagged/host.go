package flagged

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"agentbox/internal/project/gitread"
)

const maxHookScript = 64 << 10

var (
	commandSetting = regexp.MustCompile(`^(filter\..*\.(clean|smudge|process)|diff\.(.*\.)?(textconv|command|external)|merge\..*\.driver|` +
		`core\.(fsmonitor|editor|pager|sshcommand)|alias\..*|credential\.(.*\.)?helper|hook\..*\.command)$`)
	commandWord = regexp.MustCompile(`[^\s"';|&!()<>=]+`)
	lfsPointer  = regexp.MustCompile(`^version https://git-lfs\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n`)
)

// host is how the user's own Git setup reaches into the project. Paths are
// relative to the project's top.
type host struct {
	top        string
	hooks      []string // folders and files
	configured []string // files that the configuration includes or runs
	filters    []string
	lfsObjects string
}

func readHost(ctx context.Context, input Input) (host, error) {
	config, err := gitread.Config(ctx, input.Host)
	if err != nil {
		return host{}, err
	}
	gitDir, err := gitread.CommonDir(ctx, input.Host)
	if err != nil {
		return host{}, err
	}
	h := host{lfsObjects: filepath.Join(from(gitDir, cmp.Or(config.Get("lfs.storage"), "lfs")), "objects")}
	if h.top, err = filepath.EvalSymlinks(input.Host.Dir); err != nil {
		return host{}, err
	}
	for _, setting := range config {
		section, subsection, name := setting.Split()
		if (section == "include" || section == "includeif") && name == "path" {
			h.configured = append(h.configured, h.inProject(from(gitDir, setting.Value))...)
		}
		if !commandSetting.MatchString(setting.Key) {
			continue
		}
		files := h.filesIn(setting.Value, input.Changes)
		h.configured = append(h.configured, files...)
		if section == "filter" && len(files) > 0 && !slices.Contains(h.filters, subsection) {
			h.filters = append(h.filters, subsection)
		}
	}
	return h, h.findHooks(from(h.top, cmp.Or(config.Get("core.hookspath"), filepath.Join(gitDir, "hooks"))), input.Changes)
}

// from resolves a path of Git's configuration.
func from(dir, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// inProject returns a path and what it resolves to, as far as they lie in the project.
func (h *host) inProject(path string) (inside []string) {
	resolved, _ := filepath.EvalSymlinks(path) // it need not exist yet
	for _, candidate := range []string{path, resolved} {
		if relative, err := filepath.Rel(h.top, candidate); err == nil && filepath.IsLocal(relative) {
			inside = append(inside, relative)
		}
	}
	return inside
}

// filesIn finds the files of the project, present or arriving, that a command names.
func (h *host) filesIn(command string, changes []Change) (files []string) {
	for i, word := range commandWord.FindAllString(command, -1) {
		// A bare first word comes from PATH, whatever files the project has.
		if i == 0 && !strings.Contains(word, "/") {
			continue
		}
		// What follows a substitution such as $(git rev-parse --show-toplevel) starts with a slash.
		for _, name := range append(h.inProject(from(h.top, word)), h.inProject(filepath.Join(h.top, word))...) {
			info, err := os.Stat(filepath.Join(h.top, name))
			arrives := strings.ContainsAny(word, "./") && slices.ContainsFunc(changes, func(c Change) bool { return c.New.Path == name })
			if arrives || err == nil && info.Mode().IsRegular() && !strings.HasPrefix(name, ".git/") {
				files = append(files, name)
			}
		}
	}
	return files
}

// findHooks covers the hooks' folder, and the project's files that a hook is a
// link to or names by a path.
func (h *host) findHooks(dir string, changes []Change) error {
	h.hooks = h.inProject(dir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	for _, entry := range entries {
		hook := filepath.Join(dir, entry.Name())
		h.hooks = append(h.hooks, h.inProject(hook)...)
		info, err := os.Stat(hook)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || info.Size() > maxHookScript || strings.HasSuffix(hook, ".sample") {
			continue
		}
		script, err := os.ReadFile(hook)
		if err != nil {
			return err
		}
		paths := slices.DeleteFunc(commandWord.FindAllString(string(script), -1), func(word string) bool { return !strings.Contains(word, "/") })
		h.hooks = append(h.hooks, h.filesIn(strings.Join(paths, " "), changes)...)
	}
	return err
}

// reaches reports whether the subject is one of the paths, lies in one, or is a link on the way to one.
func (s *subject) reaches(paths []string) bool {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(strings.ToLower(inner)+"/", strings.ToLower(outer)+"/")
	}
	return slices.ContainsFunc(s.names, func(name string) bool {
		return slices.ContainsFunc(paths, func(path string) bool {
			return within(name, path) || s.New.Mode == Link && within(path, name) || path == "." && !strings.Contains(name, "/")
		})
	})
}

func isHook(s *subject) bool       { return s.reaches(s.host.hooks) }
func isConfigured(s *subject) bool { return s.reaches(s.host.configured) }

func (f *Findings) addLFS(s *subject) {
	const shortestPointer, longestPointer = 120, 1024
	if size := s.size(s.New); size < shortestPointer || size > longestPointer {
		return
	}
	content, _ := s.content(s.New)
	match := lfsPointer.FindStringSubmatch(string(content))
	if match == nil {
		return
	}
	oid := match[1]
	if _, err := os.Stat(filepath.Join(s.host.lfsObjects, oid[:2], oid[2:4], oid)); err != nil {
		f.LFSAbsent = append(f.LFSAbsent, s.New.Path)
	} else {
		f.LFSPresent = append(f.LFSPresent, s.New.Path)
	}
}
