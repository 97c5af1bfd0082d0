// Package workspace holds the folders that the user has opened to the host's
// MCP server, and says how a command runs in each.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"agentbox/internal/git"
	"agentbox/internal/project"
	"agentbox/internal/safetext"
)

const (
	defaultContainerPath = "/workspace"
	defaultIdleTimeout   = 10 * time.Minute
	// MaxMilliseconds is the longest timeout that a time.Duration holds.
	MaxMilliseconds = math.MaxInt64 / int64(time.Millisecond)
)

// Workspace is a registered folder. Its fields are named as in codebox.json.
type Workspace struct {
	Name string `json:"name"`
	// Path is a project, or a folder inside one.
	Path          string `json:"path"`
	ContainerPath string `json:"containerPath,omitempty"`
	Image         string `json:"image,omitempty"`
	// Container outranks Image.
	Container string `json:"containerName,omitempty"`
	Network   string `json:"network,omitempty"`
	Copy      bool   `json:"copy,omitempty"`
	// IdleTimeout is in milliseconds. Nil is the default, and 0 is never.
	IdleTimeout  *int64 `json:"idleTimeout,omitempty"`
	RunTemplate  string `json:"runTemplate,omitempty"`
	ExecTemplate string `json:"execTemplate,omitempty"`
}

// Idle is how long an unused token lasts; 0 is for ever.
func (w Workspace) Idle() time.Duration {
	if w.IdleTimeout == nil {
		return defaultIdleTimeout
	}
	return time.Duration(*w.IdleTimeout) * time.Millisecond
}

// With lays newer settings over the workspace's. As in codebox, Copy is not kept.
func (w Workspace) With(newer Workspace) Workspace {
	if newer.Image != "" && newer.Container == "" {
		w.Container = "" // It would outrank the image.
	}
	return Workspace{
		Name: w.Name, Path: newer.Path, Copy: newer.Copy, IdleTimeout: cmp.Or(newer.IdleTimeout, w.IdleTimeout),
		Image: cmp.Or(newer.Image, w.Image), Container: cmp.Or(newer.Container, w.Container),
		ContainerPath: cmp.Or(newer.ContainerPath, w.ContainerPath), Network: cmp.Or(newer.Network, w.Network),
		RunTemplate: cmp.Or(newer.RunTemplate, w.RunTemplate), ExecTemplate: cmp.Or(newer.ExecTemplate, w.ExecTemplate),
	}
}

// Needs says what of the host's Docker must be brought into the sandbox, if anything.
func (w Workspace) Needs() string {
	var needs []string
	if w.Container != "" {
		needs = append(needs, "start the container "+w.Container+" in the sandbox")
	} else if w.Image != "" {
		needs = append(needs, "allow the registry of "+w.Image+" with agentbox allow")
	}
	if w.Network != "" && w.RunsImage() {
		needs = append(needs, "make the network "+w.Network+" in the sandbox")
	}
	if len(needs) == 0 {
		return ""
	}
	return "The host's Docker is not used: " + strings.Join(needs, ", and ") + "."
}

// RunsImage reports whether each command gets a new container.
func (w Workspace) RunsImage() bool { return w.Image != "" && w.Container == "" }

// Mount is the folder's path in the container.
func (w Workspace) Mount() string { return cmp.Or(w.ContainerPath, defaultContainerPath) }

var dockerName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.:/@-]*$`)

// Check refuses settings that cannot work. It does not look at the folder.
func (w Workspace) Check() error {
	switch {
	case w.Name == "" || w.Name != strings.TrimSpace(safetext.Line(w.Name)):
		return fmt.Errorf("%q cannot name a workspace: use one line of text, with no space at either end", w.Name)
	case !filepath.IsAbs(w.Path):
		return fmt.Errorf("the path %q is not absolute", w.Path)
	case !path.IsAbs(w.Mount()) || path.Clean(w.Mount()) == "/" && w.RunsImage():
		return fmt.Errorf("the container path %q is not an absolute path such as %s", w.ContainerPath, defaultContainerPath)
	case w.IdleTimeout != nil && (*w.IdleTimeout < 0 || *w.IdleTimeout > MaxMilliseconds):
		return fmt.Errorf("the idle timeout %d is out of range; 0 turns it off", *w.IdleTimeout)
	case w.Copy && w.Container != "":
		return errors.New("copy mode cannot use an existing container, since a copy is a new VM with none in it; use an image")
	}
	for _, name := range []string{w.Image, w.Container, w.Network} {
		if name != "" && !dockerName.MatchString(name) {
			return fmt.Errorf("%q cannot name a Docker image, container or network", name)
		}
	}
	_, err := w.templateWords()
	return err
}

// Resolve returns the path to register for a folder, which must be in a Git work tree.
func Resolve(ctx context.Context, folder string) (string, error) {
	owner, err := project.Find(ctx, folder)
	if err != nil {
		return "", err
	}
	inside, err := git.Repo{Dir: cmp.Or(folder, ".")}.Output(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return "", err
	}
	resolved := filepath.Join(owner.Dir, inside)
	if !utf8.ValidString(resolved) {
		return "", fmt.Errorf("the path %s is not UTF-8, so it cannot be recorded\nRename the folder", safetext.Line(resolved))
	}
	return resolved, nil
}
