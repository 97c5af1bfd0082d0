//go:build e2e && !sbx

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASetupScriptExtendsTheTemplate(t *testing.T) {
	p := newProject(t)
	downloads, unlisted := newServer(t, says("downloaded")), newServer(t, says("unlisted"))
	t.Setenv("AGENTBOX_TEMPLATE", "extended:v1")
	script := filepath.Join(t.TempDir(), "setup.sh")
	t.Setenv("AGENTBOX_TEMPLATE_SETUP", script)

	write(t, script, "mkdir -p ~/.codex; echo '{\"OPENAI_API_KEY\":\"made-up\"}' >~/.codex/auth.json")
	assert.Contains(t, p.refused("template", "build"), "auth.json")
	lacks(t, p.agentbox("template", "ls")+p.agentbox("status", "--all"), "extended", "builder")

	write(t, script, fmt.Sprintf("curl -fs %s >~/tool\r\ncurl -fs %s || :\r\n", downloads.guestURL(), unlisted.guestURL())+
		"echo MARKER-$((6*7))-deleted >~/token; echo MARKER-$((6*7))-kept >~/kept; sync; rm ~/token")
	p.agentbox("template", "build", "--network", downloads.rule())
	lacks(t, p.agentbox("status", "--all"), "builder")
	exported := filepath.Join(newFolder(t), "extended.tar")
	defer os.Remove(exported)
	p.agentbox("template", "export", "-o", exported)
	if found, _ := expect(t, 0, exec.Command("grep", "-aoE", "MARKER-42-[a-z]+", exported)); found != "MARKER-42-kept" {
		t.Errorf("the export holds %q", found)
	}

	p.create()
	p.agentbox("stop")
	p.agentbox("template", "rm", "extended:v1")
	p.agentbox("template", "prune")
	assert.Contains(t, p.guest("cat ~/tool"), "downloaded")
	lacks(t, p.agentbox("allowlist"), downloads.rule())
	if n := unlisted.connections.Load(); n != 0 {
		t.Errorf("the unlisted server saw %d connections", n)
	}
}

// Run by root, this test drops to the user "nobody". Run by anyone else, it stays that user.
func TestAnOrdinaryUserWithAnExportedTemplate(t *testing.T) {
	home, err := os.MkdirTemp("", "agentbox-e2e-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(home)
	repo := gittest.NewAt(t, filepath.Join(home, "shop"))
	expect(t, 0, exec.Command("agentbox", "template", "export", "-o", filepath.Join(home, "template.tar")))
	expect(t, 0, exec.Command("cp", "-r", workspace("bin"), home))
	var user *syscall.Credential
	if os.Getuid() == 0 {
		user = &syscall.Credential{Uid: 65534, Gid: 65534}
		expect(t, 0, exec.Command("chown", "-R", "65534:65534", home))
	}
	asUser := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.SysProcAttr = repo.Dir, &syscall.SysProcAttr{Credential: user}
		cmd.Env = []string{
			"HOME=" + home, "PATH=" + home + "/bin:/usr/local/bin:/usr/bin:/bin",
			"AGENTBOX_BACKEND=qemu", "AGENTBOX_TEMPLATE=" + templateName, "AGENTBOX_NETWORK=none",
		}
		return cmd
	}
	defer func() { _ = asUser("agentbox stop").Run() }()
	output, _ := expect(t, 0, asUser(strings.Join([]string{
		"agentbox template load ~/template.tar", "agentbox create",
		"agentbox exec -- sh -c 'echo by the guest >new.txt; git add .; git commit -qm Add'",
		"agentbox verify", "agentbox diff", "agentbox merge", "cat new.txt", "agentbox stop", "agentbox remove --yes",
	}, "\n")))
	assert.Contains(t, output, "+by the guest", "\nby the guest", "Removed shop-agent")
}
