// Package install tests the shell scripts on a make-believe machine: a jail
// with no network, its own /etc, and stand-ins for the package managers.
package install

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// Within the jail.
const (
	source = "/m/source tree"
	home   = "/m/home"
)

// recorder is a program that adds its command line to /m/calls.
const recorder = "#!/bin/sh\n" + `{ printf %s "${0##*/}"; printf ' [%s]' "$@"; echo; } >>/m/calls` + "\n"

// quiet answers the calls of agentbox that the tests do not record.
const quiet = `#!/bin/sh
case $1 in
write-share) mkdir -p "$2/man/man1" && : >"$2/man/man1/agentbox-diff.1"; exit ;;
status) cat /m/status; exit ;;
esac
`

// fakeGo builds a recorder for each package.
const fakeGo = `#!/bin/sh
case $1 in
version) echo "go version ${GO_VERSION:-go1.99.0} linux/amd64" ;;
env) echo "${GOTOOLCHAIN:-local}" ;;
*) [ "$CGO_ENABLED" = 0 ] && [ ! -e /m/broken ] || exit 1
	while [ "$1" != -o ]; do shift; done
	out=$2 && shift 2
	for package; do cp /m/product "$out${package##*/}"; done ;;
esac
`

type machine struct {
	*testing.T
	dir string // its /m
	uid string
	env []string
}

// newMachine has everything that the installer needs, and an ordinary user.
func newMachine(t *testing.T) *machine {
	t.Parallel()
	m := &machine{T: t, dir: t.TempDir(), uid: "1234"}
	for _, file := range []string{"install.sh", "go.mod", "config/agentbox.conf.example", "scripts/lib/host.sh", "scripts/build-template.sh"} {
		content, err := os.ReadFile(filepath.Join("../..", file))
		m.must(err)
		m.write(source+"/"+file, string(content))
	}
	m.write("/m/etc/os-release", "ID=debian\n")
	m.write("/m/etc/passwd", "pat:x:1234:1234::/m/home:/bin/sh\n")
	m.write("/m/etc/subuid", "pat:100000:65536\n")
	m.write("/m/etc/subgid", "pat:100000:65536\n")
	m.write("/m/keyrings/debian-archive-keyring.gpg", "")
	m.write(home+"/my project/file", "")
	m.write("/m/product", quiet+recorder+`[ -z "$AGENTBOX_BUILDER_NETWORK" ] || echo "builder: $AGENTBOX_BUILDER_NETWORK" >>/m/calls`)
	m.write("/m/bin/go", fakeGo)
	m.write("/m/bin/sudo", recorder+`[ "$1" != --non-interactive ] || shift; exec "$@"`)
	for _, name := range strings.Fields("git qemu-system-x86_64 qemu-img bwrap debootstrap wget mke2fs npm unshare newuidmap") {
		m.write("/m/bin/"+name, "#!/bin/sh\n")
	}
	for _, name := range []string{"apt-get", "pacman", "dnf"} {
		m.write("/m/bin/"+name, recorder+`case $* in *qemu*) cp /m/bin/git /m/bin/qemu-img ;; esac`)
	}
	for _, name := range strings.Fields("bash cat chmod cp dirname env grep id install mkdir mktemp mv readlink realpath rm uname") {
		path, err := exec.LookPath(name)
		m.must(errors.Join(err, os.Symlink(path, m.path("/m/bin/"+name))))
	}
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) path(inside string) string { return m.dir + strings.TrimPrefix(inside, "/m") }

func (m *machine) write(file, content string) {
	m.Helper()
	m.must(errors.Join(os.MkdirAll(filepath.Dir(m.path(file)), 0o700), os.WriteFile(m.path(file), []byte(content), 0o700)))
}

func (m *machine) remove(file string) { m.must(os.Remove(m.path(file))) }

// read returns "" for a missing file.
func (m *machine) read(file string) string {
	content, _ := os.ReadFile(m.path(file))
	return string(content)
}

func (m *machine) wantCalls(lines ...string) {
	m.Helper()
	if got, want := strings.TrimSpace(m.read("/m/calls")), strings.Join(lines, "\n"); got != want {
		m.Errorf("the calls were:\n%s\nwant:\n%s", got, want)
	}
}

func (m *machine) command(script string, args ...string) *exec.Cmd {
	jail := []string{
		"--unshare-all", "--die-with-parent", "--uid", m.uid, "--ro-bind", "/usr", "/usr", "--dev", "/dev", "--tmpfs", "/tmp",
		"--bind", m.dir, "/m", "--ro-bind", m.path("/m/etc"), "/etc", "--ro-bind", m.path("/m/keyrings"), "/usr/share/keyrings", "--chdir", home,
	}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		jail = append(jail, "--ro-bind-try", dir, dir)
	}
	// The scripts look in /usr/sbin, which some systems link to /usr/bin.
	for _, dir := range []string{"/usr/sbin", "/usr/local/sbin"} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			jail = append(jail, "--tmpfs", dir)
		}
	}
	cmd := exec.CommandContext(m.Context(), "bwrap", append(append(jail, "--", source+"/"+script), args...)...)
	cmd.Env = append([]string{"PATH=/m/bin", "HOME=" + home}, m.env...)
	return cmd
}

// want runs a command and checks its status and that it printed the text.
func (m *machine) want(cmd *exec.Cmd, status int, text string) {
	m.Helper()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		m.Errorf("got %v, want status %d and %q in:\n%s", err, status, text, output)
	}
}

func (m *machine) install(args ...string) *exec.Cmd { return m.command("install.sh", args...) }

// answering gives the command a terminal at which the answer has been typed.
func (m *machine) answering(cmd *exec.Cmd, answer string) *exec.Cmd {
	keyboard, terminal, err := pty.Open()
	m.must(err)
	m.Cleanup(func() { _ = errors.Join(keyboard.Close(), terminal.Close()) })
	_, err = keyboard.WriteString(answer + "\n")
	m.must(err)
	cmd.Stdin = terminal
	return cmd
}
