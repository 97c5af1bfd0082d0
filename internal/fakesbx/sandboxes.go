package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

type sandbox struct {
	Name, Workspace   string
	Clone             bool
	Running, Detached bool
	ProxyPort         int
	RemoteURL         string
	Ports             []port
}

func (f *fake) find(name string) (*sandbox, error) {
	if box := f.Sandboxes[name]; box != nil {
		return box, nil
	}
	if f.from(45) {
		return nil, fmt.Errorf("sandbox '%s' not found", name)
	}
	return nil, fmt.Errorf("sandbox '%s' not found (run 'sbx ls' to see your sandboxes)", name)
}

func (f *fake) folder(box *sandbox, parts ...string) string {
	return f.path("sandboxes", box.Name, filepath.Join(parts...))
}

func (f *fake) checkNewName(name string) error {
	switch {
	case strings.Contains(name, "_"):
		return fmt.Errorf("sandbox name cannot contain underscores: %s", name)
	case len(name) > 63:
		return fmt.Errorf("sandbox name cannot exceed 63 characters: %s", name)
	case len(name) < 2 || name == "default" || !regexp.MustCompile(`^[[:alnum:]]([[:alnum:].-]*[[:alnum:]])?$`).MatchString(name):
		return fmt.Errorf("invalid sandbox name: %s", name)
	case f.Sandboxes[name] != nil && f.from(46):
		return fmt.Errorf("sandbox '%s' already exists; connect to the existing sandbox", name)
	case f.Sandboxes[name] != nil:
		return fmt.Errorf("409 Conflict: sandbox %q already exists", name)
	}
	return nil
}

func (f *fake) checkWorkspace(box *sandbox) error {
	gitDir, err := os.Stat(filepath.Join(box.Workspace, ".git"))
	switch {
	case box.Clone && err != nil:
		return fmt.Errorf("--clone requires a Git repository, but %s is not in a Git repository", box.Workspace)
	case box.Clone && !gitDir.IsDir():
		return fmt.Errorf("--clone is not supported when run from a Git worktree (%s); run from the main repository instead", box.Workspace)
	case box.Workspace != "" && !f.from(48) && strings.HasPrefix(filepath.Base(box.Workspace), "."):
		return errors.New("failed to run sandbox container")
	}
	return nil
}

func (f *fake) create(args []string) error {
	box, flags := &sandbox{}, newFlags()
	flags.StringVar(&box.Name, "name", "", "")
	flags.BoolVar(&box.Clone, "clone", false, "")
	template := flags.StringP("template", "t", "", "")
	flags.Int("cpus", 0, "")
	flags.StringP("memory", "m", "", "")
	if f.from(43) {
		flags.String("skills", "readonly", "")
	} else {
		flags.Bool("no-share-skills", false, "")
	}
	if f.from(51) {
		flags.String("static-mcp", "", "")
	}
	rest, err := parse(flags, args, 1, 2)
	if err != nil {
		return err
	}
	if rest[1] != "" || !f.from(42) {
		if box.Workspace, err = filepath.Abs(rest[1]); err != nil {
			return err
		}
	}
	if err := cmp.Or(f.requirePolicy(), f.checkNewName(box.Name), f.checkWorkspace(box)); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(f.folder(box)), os.MkdirAll(f.folder(box, "clone"), 0o755)); err != nil {
		return err
	}
	if err := f.unpack(*template, f.folder(box, "root")); err != nil {
		return err
	}
	f.Sandboxes[box.Name] = box
	f.addKitRule(box.Name)
	if err := errors.Join(f.clone(box), f.start(box)); err != nil {
		return err
	}
	fmt.Printf("✓ Created sandbox %s\n", box.Name)
	return nil
}

func (f *fake) start(box *sandbox) (err error) {
	if box.Clone && !exists(box.Workspace) {
		return errors.New("failed to run sandbox container")
	}
	box.Running = true
	if box.ProxyPort, err = f.launch(box, "proxy", 0); err != nil {
		return err
	}
	for _, published := range box.Ports {
		if _, err := f.launch(box, published.service(), published.Host); err != nil {
			return err
		}
	}
	return errors.Join(f.restoreGuestRemotes(box), f.addHostRemote(box))
}

func (f *fake) stop(box *sandbox) error {
	if !box.Running {
		return nil
	}
	box.Running, box.Detached = false, false
	killGuest(f.folder(box, "root", "etc"))
	services, err := os.ReadDir(f.folder(box, "services"))
	for _, service := range services {
		err = errors.Join(err, f.halt(box, service.Name()))
	}
	f.removeHostRemote(box)
	return err
}

// inUse reports whether a session is open: each holds a shared lock.
func (f *fake) inUse(box *sandbox) bool {
	lock, err := lockFile(f.folder(box, "sessions"), unix.LOCK_EX|unix.LOCK_NB)
	return err != nil || lock.Close() != nil
}

func (f *fake) runDetached(args []string) error {
	flags := newFlags()
	name, detach := flags.String("name", "", ""), flags.BoolP("detach", "d", false, "")
	if _, err := parse(flags, args, 0, 0); err != nil {
		return err
	}
	if !*detach {
		return errors.New("inspect exec: context deadline exceeded")
	}
	box, err := f.wake(*name)
	if err != nil {
		return err
	}
	box.Detached = f.from(47)
	fmt.Println("00000000-0000-4000-8000-000000000000")
	return nil
}

// wake starts a sandbox for a session, and says so.
func (f *fake) wake(name string) (*sandbox, error) {
	box, err := f.find(name)
	if err == nil && f.on("idle-always") && !f.inUse(box) {
		err = f.stop(box)
	}
	switch {
	case err != nil:
		return nil, err
	case box.Running && f.from(48):
		return box, nil
	case box.Running:
		return box, f.restoreGuestRemotes(box)
	case f.from(48):
		fmt.Fprintf(os.Stderr, "✓ sandbox %s — started\n", name)
	default:
		fmt.Printf("Sandbox %s started successfully\n", name)
	}
	return box, f.start(box)
}

func (f *fake) status(box *sandbox) string {
	if !box.Running {
		return "stopped"
	}
	return cmp.Or(f.Faults["status"], "running")
}

func (f *fake) list(args []string) error {
	if _, err := parseJSON(newFlags(), args, 0, 0); err != nil {
		return err
	}
	var rows []object
	for _, name := range slices.Sorted(maps.Keys(f.Sandboxes)) {
		box := f.Sandboxes[name]
		row := object{"name": name, "agent": "shell", "status": f.status(box)}
		if box.Workspace != "" {
			row["workspaces"] = []string{box.Workspace}
		}
		if f.from(48) {
			row["detached"] = box.Detached
		}
		if !f.on("empty-ls") {
			rows = append(rows, row)
		}
	}
	return printList(f, "sandboxes", rows)
}

func (f *fake) inspect(args []string) error {
	rest, err := parseJSON(newFlags(), args, 1, 1)
	if err != nil {
		return err
	}
	box, err := f.find(rest[0])
	if err != nil {
		return err
	}
	var secrets []object
	for _, stored := range f.Secrets {
		if stored.Sandbox == "" || stored.Sandbox == box.Name {
			secrets = append(secrets, object{"name": stored.Name, "source": "uploaded"})
		}
	}
	return printJSON(f, object{"name": box.Name, "agent": "shell", "state": f.status(box), "workspace": box.Workspace, "secrets": secrets})
}

func (f *fake) stopCommand(args []string) error {
	box, err := f.find(strings.Join(args, " "))
	if err != nil {
		return err
	}
	fmt.Printf("Stopped sandbox %s\n", box.Name)
	return f.stop(box)
}

func (f *fake) remove(args []string) error {
	flags := newFlags()
	force := flags.BoolP("force", "f", false, "")
	rest, err := parse(flags, args, 1, 1)
	if err != nil {
		return err
	}
	box, err := f.find(rest[0])
	if err != nil {
		return err
	}
	agreed, err := confirm(*force, fmt.Sprintf("Remove sandbox '%s'?", box.Name))
	switch {
	case err != nil, !agreed && !f.from(45):
		return err
	case !agreed:
		return errors.New("cancelled")
	case !*force && box.Running && f.inUse(box):
		return fmt.Errorf("sandbox '%s' is in use; use --force", box.Name)
	}
	err = errors.Join(f.stop(box), os.RemoveAll(f.folder(box)))
	delete(f.Sandboxes, box.Name)
	f.Rules = slices.DeleteFunc(f.Rules, func(r rule) bool { return r.Sandbox == box.Name })
	if f.from(42) {
		f.Secrets = slices.DeleteFunc(f.Secrets, func(s secret) bool { return s.Sandbox == box.Name })
	}
	fmt.Printf("Removed sandbox %s\n", box.Name)
	return err
}
