//go:build e2e && !sbx

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentbox/internal/assert"
)

func TestInstallsFromOutsideTheCheckout(t *testing.T) {
	for name, source := range map[string]struct{ unpack, version string }{
		"archive": {version: "agentbox 9.8.7", unpack: `
			"$SOURCE/scripts/release.sh" v9.8.7 .
			sha256sum --check SHA256SUMS
			tar -xzf agentbox-9.8.7-linux-amd64.tar.gz
			test -s agentbox-*/licenses/github.com/spf13/cobra/LICENSE.txt
			mkdir no-go && ln -s /bin/false no-go/go
			PATH=$PWD/no-go:$PATH agentbox-*/install.sh --prefix "$PREFIX"`},
		"clone": {version: "-dev", unpack: `
			git clone --quiet "file://$SOURCE" agentbox
			agentbox/install.sh --prefix "$PREFIX"`},
	} {
		t.Run(name, func(t *testing.T) {
			downloads, prefix := newFolder(t), newFolder(t)
			install := exec.Command("sh", "-ec", source.unpack+"\nrm -rf \"$PWD\"")
			install.Dir, install.Env = downloads, append(os.Environ(), "SOURCE="+sourceDir(), "PREFIX="+prefix)
			expect(t, 0, install)

			p := newProject(t)
			t.Setenv("PATH", filepath.Join(prefix, "bin")+":"+os.Getenv("PATH"))
			assert.Contains(t, p.agentbox("version"), source.version)
			assert.Contains(t, read(t, filepath.Join(prefix, "share/man/man1/agentbox-diff.1")), "Review")
			commit := p.create().guestCommit("work.txt")

			uninstall := func() *exec.Cmd {
				return exec.Command(filepath.Join(sourceDir(), "install.sh"), "--prefix", prefix, "--uninstall")
			}
			expect(t, 1, uninstall())
			assert.Contains(t, p.agentbox("diff"), "+work.txt")
			p.agentbox("merge")
			assert.Contains(t, p.Git("rev-parse", "HEAD"), commit)
			p.agentbox("stop")
			expect(t, 0, uninstall())
			if left, _ := expect(t, 0, exec.Command("find", prefix, "-type", "f")); left != "" {
				t.Errorf("left behind:\n%s", left)
			}
			// The suite's own agentbox is next on the PATH, and finds the sandbox whole.
			assert.Contains(t, p.guest("git rev-parse HEAD"), commit)
		})
	}
}
