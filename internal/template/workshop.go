package template

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"agentbox/internal/child"
	"agentbox/internal/prereq"
)

// workshop is the private folder in which a template is put together.
type workshop struct {
	dir string
	log io.Writer
}

func (w workshop) root() string     { return filepath.Join(w.dir, "root") }     // the system's files
func (w workshop) settings() string { return filepath.Join(w.dir, "settings") } // for this build alone
func (w workshop) product() string  { return filepath.Join(w.dir, "product") }  // becomes the template

// open starts afresh, whatever a killed build has left.
func (w workshop) open(ctx context.Context) error {
	if err := w.clear(ctx); err != nil {
		return err
	}
	for _, dir := range []string{w.settings(), filepath.Join(w.product(), modulesDir)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	// A shared parent folder would hand its group down to every file of the system.
	return errors.Join(os.Chown(w.dir, -1, os.Getegid()), os.Chmod(w.dir, 0o700))
}

// clear works as root, since some files belong to subordinate ids.
func (w workshop) clear(ctx context.Context) error {
	if _, err := os.Lstat(w.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return w.run(context.WithoutCancel(ctx), "rm", "-rf", "--one-file-system", "--", w.dir)
}

// run runs a program as root in namespaces of its own, so that whatever it
// mounts or starts ends with it. Of the host's variables it gets only the proxy's.
func (w workshop) run(ctx context.Context, args ...string) error {
	// The shell stays as process 1, because the signal that kills it would be
	// forgotten if it became a program that changes its user.
	launcher := []string{"--", "sh", "-c", `umask 022 && "$@"; exit`, "sh"}
	command := exec.CommandContext(ctx, "unshare", slices.Concat(prereq.UnshareFlags(), launcher, args)...)
	command.Dir = "/"
	command.Env = append(proxyVariables(),
		"PATH="+prereq.AdminPath()+":/usr/bin:/bin", "LC_ALL=C", "container=lxc",
		"WGETRC="+filepath.Join(w.settings(), "wgetrc"))
	// Through a pipe, so that Run returns only when the last process has gone.
	output := io.MultiWriter(w.log)
	command.Stdout, command.Stderr = output, output
	return child.Run(ctx, command)
}
