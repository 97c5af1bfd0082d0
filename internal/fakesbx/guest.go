package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// program is something to run in a guest.
type program struct {
	args, env      []string
	dir            string
	root, terminal bool
}

// The folders of a guest's own. The rest of its system is the host's, read-only.
var (
	rootsFolders  = []string{"etc", "opt", "root", "usr/local"}
	agentsFolders = []string{"home", "tmp", "var"}
)

func makeBase(root string) error {
	var err error
	for _, folder := range slices.Concat(rootsFolders, []string{"etc/alternatives", "home/agent", "tmp", "var/tmp", "usr/local/bin", "usr/local/sbin"}) {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, folder), 0o755))
	}
	return errors.Join(err,
		os.WriteFile(filepath.Join(root, "etc/passwd"), []byte("root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/home/agent:/bin/bash\n"), 0o644),
		os.WriteFile(filepath.Join(root, "etc/group"), []byte("root:x:0:\nagent:x:1000:\n"), 0o644),
		// The real one would flush every disk of the host.
		os.WriteFile(filepath.Join(root, "usr/local/sbin/sync"), []byte("#!/bin/sh\n"), 0o755))
}

func clientAgent() string { return os.Getenv("SSH_AUTH_SOCK") }

func (f *fake) forwardedAgent() string {
	if !f.from(42) {
		return f.DaemonAgent
	}
	if enabled, _ := f.setting("ssh.agentForwardingEnabled"); enabled != "true" {
		return ""
	}
	return cmp.Or(f.Settings["ssh.agentSocketPath"], clientAgent())
}

func (f *fake) inGuest(box *sandbox, p program) *exec.Cmd {
	id, home, bindRoots := "1000", "/home/agent", "--ro-bind"
	if p.root {
		id, home, bindRoots = "0", "/root", "--bind"
	}
	args := []string{"--unshare-user", "--uid", id, "--gid", id, "--cap-drop", "ALL", "--dev", "/dev", "--ro-bind", "/proc", "/proc"}
	for _, folder := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib64"} {
		args = append(args, "--ro-bind-try", folder, folder)
	}
	for _, folder := range rootsFolders {
		args = append(args, bindRoots, f.folder(box, "root", folder), "/"+folder)
	}
	for _, folder := range agentsFolders {
		args = append(args, "--bind", f.folder(box, "root", folder), "/"+folder)
	}
	args = append(args, "--ro-bind-try", "/etc/alternatives", "/etc/alternatives")
	if box.Clone {
		args = append(args, "--ro-bind", box.Workspace, sourceMount, "--bind", f.folder(box, "clone"), box.Workspace)
	} else if box.Workspace != "" {
		args = append(args, "--bind", box.Workspace, box.Workspace)
	}
	if agent := f.forwardedAgent(); agent != "" {
		args = append(args, "--bind", agent, "/run/ssh-agent.sock")
	}
	if !p.terminal {
		args = append(args, "--new-session")
	}
	cmd := exec.Command("bwrap", slices.Concat(args, []string{"--chdir", cmp.Or(p.dir, box.Workspace, home), "--", "env", "--"}, p.args)...)
	proxy := fmt.Sprintf("http://127.0.0.1:%d", box.ProxyPort)
	cmd.Env = []string{
		"HOME=" + home, "PATH=/home/agent/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"SANDBOX_NAME=" + box.Name, "WORKSPACE_DIR=" + box.Workspace, "SSH_AUTH_SOCK=/run/ssh-agent.sock",
		"http_proxy=" + proxy, "https_proxy=" + proxy, "HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy,
	}
	if !f.from(51) {
		cmd.Env = append(cmd.Env, "ANTHROPIC_API_KEY=proxy-managed", "OPENAI_API_KEY=proxy-managed", "GH_TOKEN=gho_sbxproxymanaged000")
	}
	cmd.Env = append(cmd.Env, p.env...)
	return cmd
}

// killGuest ends the processes whose /etc is this guest's, and no others.
func killGuest(etc string) {
	own, err := os.Stat(etc)
	for found := err == nil; found; {
		found = false
		processes, _ := os.ReadDir("/proc")
		for _, process := range processes {
			pid, notProcess := strconv.Atoi(process.Name())
			if seen, err := os.Stat("/proc/" + process.Name() + "/root/etc"); notProcess == nil && err == nil && os.SameFile(own, seen) {
				found = syscall.Kill(pid, syscall.SIGKILL) == nil || found
			}
		}
	}
}

func (f *fake) exec(args []string) error {
	var p program
	flags := newFlags()
	flags.SetInterspersed(false)
	flags.BoolP("interactive", "i", false, "")
	flags.BoolVarP(&p.terminal, "tty", "t", false, "")
	flags.StringVarP(&p.dir, "workdir", "w", "", "")
	flags.StringArrayVarP(&p.env, "env", "e", nil, "")
	user := flags.StringP("user", "u", "agent", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() < 2 {
		return errors.New("requires at least 2 arg(s)")
	}
	p.args, p.root = flags.Args()[1:], *user == "root"
	if !f.from(48) && slices.Contains(p.args, "") {
		return errors.New("400 Bad Request: cmd element is empty")
	}
	for i, variable := range p.env {
		if !strings.Contains(variable, "=") {
			p.env[i] += "=" + os.Getenv(variable)
		}
	}
	box, err := f.wake(flags.Arg(0))
	if err != nil {
		return err
	}
	return f.openSession(box, p)
}

// copy copies one file into a guest.
func (f *fake) copy(args []string) error {
	rest, err := parse(newFlags(), args, 2, 2)
	if err != nil {
		return err
	}
	name, path, _ := strings.Cut(rest[1], ":")
	box, err := f.wake(name)
	if err != nil {
		return err
	}
	return do("cp", rest[0], f.folder(box, "root", path))
}

// openSession relays the streams, so that a killed client leaves the program running.
func (f *fake) openSession(box *sandbox, p program) error {
	held, err := lockFile(f.folder(box, "sessions"), unix.LOCK_SH)
	if err != nil {
		return err
	}
	cmd := f.inGuest(box, p)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	f.session = func() error {
		defer held.Close()
		if !p.terminal {
			for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
				drain, err := relay(stream)
				if err != nil {
					return err
				}
				defer drain()
			}
		}
		if _, exited := errors.AsType[*exec.ExitError](cmd.Run()); !exited && cmd.ProcessState == nil {
			return errors.New("bubblewrap did not start")
		}
		if !cmd.ProcessState.Exited() {
			return exitStatus(137)
		}
		return exitStatus(cmd.ProcessState.ExitCode())
	}
	return nil
}

// relay puts a pipe in the stream's place. drain passes on the rest, without
// waiting for a background process that holds the pipe.
func relay(stream *io.Writer) (drain func(), err error) {
	const quiet = 200 * time.Millisecond
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	client := *stream
	*stream = to
	var ended atomic.Bool
	var copying sync.WaitGroup
	copying.Go(func() {
		for buffer := make([]byte, 64<<10); ; {
			wasEnded := ended.Load()
			_ = from.SetReadDeadline(time.Now().Add(quiet))
			n, err := from.Read(buffer)
			_, _ = client.Write(buffer[:n])
			if err != nil && (wasEnded || !os.IsTimeout(err)) {
				return
			}
		}
	})
	return func() {
		ended.Store(true)
		_ = to.Close()
		copying.Wait()
	}, nil
}
