package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
)

const sourceMount = "/run/sandbox/source"

func (f *fake) cloned(box *sandbox) bool { return exists(f.folder(box, "clone", ".git")) }

// clone borrows the host's objects, as sbx does.
func (f *fake) clone(box *sandbox) error {
	shallow := exists(filepath.Join(box.Workspace, ".git", "shallow"))
	if !box.Clone || f.on("no-clone") || shallow && !f.from(43) {
		return nil
	}
	args := []string{"git", "clone", "--quiet", "--no-local", "--reference-if-able", sourceMount, sourceMount, "."}
	if text, err := f.inGuest(box, program{args: args}).CombinedOutput(); err != nil {
		return fmt.Errorf("clone failed: %w: %s", err, text)
	}
	// This stands for the first fetch, which can bring nothing new.
	branch, err := output("git", "-C", box.Workspace, "branch", "--show-current")
	if err != nil || branch == "" {
		return err
	}
	return do("git", "-C", box.Workspace, "update-ref", "refs/sandboxes/"+box.Name+"/"+branch, "HEAD")
}

// restoreGuestRemotes is how origin comes back.
func (f *fake) restoreGuestRemotes(box *sandbox) error {
	if !f.cloned(box) {
		return nil
	}
	urls := map[string]string{"origin": sourceMount}
	listing, _ := output("git", "-C", box.Workspace, "config", "--local", "--get-regexp", `^remote\..*\.url$`) // There may be none.
	for line := range strings.Lines(listing) {
		key, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		name := strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")
		if strings.Contains(url, ":") && !strings.HasPrefix(url, "file:") && !strings.HasPrefix(name, "sandbox-") {
			urls[name] = url
		}
	}
	config := f.folder(box, "clone", ".git", "config")
	present, _ := output("git", "config", "--file", config, "--get-regexp", `^remote\.`) // There may be none.
	var err error
	for name, url := range urls {
		if !strings.Contains(present+"\n", "remote."+name+".url "+url+"\n") {
			err = errors.Join(err,
				do("git", "config", "--file", config, "remote."+name+".url", url),
				do("git", "config", "--file", config, "remote."+name+".fetch", "+refs/heads/*:refs/remotes/"+name+"/*"))
		}
	}
	return err
}

func (f *fake) addHostRemote(box *sandbox) error {
	if !f.cloned(box) {
		return nil
	}
	url := "/sandbox/" + box.Name
	settings := [][2]string{
		{"fetch", "+refs/heads/*:refs/remotes/sandbox-" + box.Name + "/*"},
		{"fetch", "+refs/heads/*:refs/sandboxes/" + box.Name + "/*"},
	}
	if f.from(54) {
		settings = append(settings, [2]string{"uploadpack", shellquote.Join(f.self, "upload-pack", box.Name)})
	} else {
		port, err := f.launch(box, "git", 0)
		if err != nil {
			return err
		}
		url = fmt.Sprintf("git://127.0.0.1:%d/%s", port, filepath.Base(box.Workspace))
	}
	if box.RemoteURL == "" || !f.on("stale-remote") {
		box.RemoteURL = url
	}
	for _, setting := range append(settings, [2]string{"url", box.RemoteURL}) {
		if err := do("git", "-C", box.Workspace, "config", "--local", "--add", "remote.sandbox-"+box.Name+"."+setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// removeHostRemote leaves refs/sandboxes/ alone.
func (f *fake) removeHostRemote(box *sandbox) {
	if box.Clone {
		_ = do("git", "-C", box.Workspace, "remote", "remove", "sandbox-"+box.Name) // The remote or the folder may be gone.
	}
}

func (f *fake) uploadPack(args []string) error {
	rest, err := parse(newFlags(), args, 1, 2)
	if err != nil {
		return err
	}
	box, err := f.find(rest[0])
	if err != nil {
		return err
	}
	if !box.Running {
		return fmt.Errorf("sandbox '%s' is not running", box.Name)
	}
	return f.openSession(box, program{args: []string{"git", "upload-pack", "."}})
}
