package sbx

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"agentbox/internal/safetext"
)

// SourceMount is where a guest in clone mode reads the host's project folder.
const SourceMount = "/run/sandbox/source"

// ErrUnfit is matched by the error for a project that sbx cannot clone.
var ErrUnfit = errors.New("sbx cannot clone this project")

// CreateOptions describe a sandbox of the shell agent.
type CreateOptions struct {
	// Project is the absolute path of a repository. The guest gets a clone at
	// the same path, and never a folder that it can write.
	Project string
	// Scratch, used only without a Project, is an empty folder that the guest
	// may write. Before 0.42 every sandbox has to mount something.
	Scratch string
	// Template must be stored, or sbx pulls it. Empty means sbx's own.
	Template string
	CPUs     int   // sbx's default if zero
	Memory   int64 // bytes; sbx's default if zero
}

// Create leaves the sandbox running, with as little sharing as this sbx allows.
// If it fails with anything but ErrExists, a sandbox may be left to remove.
func (s Sandbox) Create(ctx context.Context, options CreateOptions) error {
	if err := s.check(); err != nil {
		return err
	}
	version, err := s.client.Version(ctx)
	if err != nil {
		return err
	}
	args, err := createArgs(version, s.name, options)
	if err != nil {
		return err
	}
	if _, err := s.client.capture(ctx, call{args: args, movesImage: true}); err != nil || options.Project == "" {
		return err
	}
	return s.verifyClone(ctx, options.Project)
}

func createArgs(version Version, name string, options CreateOptions) ([]string, error) {
	if version.Traits().TooOld {
		return nil, fmt.Errorf("sbx %s is too old\nUpgrade it to 0.39 or later", version)
	}
	args := []string{"create", "--name", name}
	if version.from(43, 0) {
		args = append(args, "--skills=off")
	} else {
		args = append(args, "--no-share-skills")
	}
	if version.from(51, 0) {
		args = append(args, "--static-mcp", "none")
	}
	if options.Template != "" {
		args = append(args, "--template", options.Template)
	}
	if options.CPUs > 0 {
		args = append(args, "--cpus", strconv.Itoa(options.CPUs))
	}
	if options.Memory > 0 {
		args = append(args, "--memory", fmt.Sprintf("%dm", options.Memory>>20))
	}
	switch {
	case options.Project != "":
		if reason := whyUnfit(version, options.Project); reason != "" {
			return nil, fmt.Errorf("%w: %s", ErrUnfit, reason)
		}
		return append(args, "--clone", "shell", options.Project), nil
	case version.from(42, 0):
		return append(args, "shell"), nil
	case !filepath.IsAbs(options.Scratch):
		return nil, fmt.Errorf("sbx %s needs a scratch folder, or it would mount the current one", version)
	}
	return append(args, "shell", options.Scratch), nil
}

func whyUnfit(version Version, project string) string {
	gitDir, err := os.Stat(filepath.Join(project, ".git"))
	_, notShallow := os.Stat(filepath.Join(project, ".git", "shallow"))
	switch {
	case !filepath.IsAbs(project) || err != nil:
		return "it is not the top of a Git repository\nGive the absolute path of one"
	case !gitDir.IsDir():
		return "it is a linked worktree or a submodule\nRun this in the main repository"
	case strings.HasSuffix(project, ":ro"):
		return "sbx reads the end of its folder's name as an option\nRename the folder"
	case notShallow == nil && !version.from(43, 0):
		return "it is a shallow clone, which needs sbx 0.43\nUpgrade sbx, or run: git fetch --unshallow"
	case strings.HasPrefix(filepath.Base(project), ".") && !version.from(48, 0):
		return "its folder's name starts with a dot, which needs sbx 0.48\nUpgrade sbx, or rename the folder"
	}
	return ""
}

// verifyClone exists because create can exit with 0 and leave the workspace empty.
func (s Sandbox) verifyClone(ctx context.Context, project string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.client.timeout(), stuck("exec", s.client.timeout()))
	defer cancel()
	var stderr safetext.Tail
	status, err := s.Exec(ctx, Command{
		Args:   []string{"sh", "-c", `test -d "$1" && git --git-dir="$2/.git" rev-parse --verify 'HEAD^{commit}'`, "sh", SourceMount, project},
		Stderr: &stderr,
	})
	if err == nil && status != 0 {
		return fmt.Errorf("sbx reported success, but made no clone in %s: %s", s.name, stderr.String())
	}
	return err
}
