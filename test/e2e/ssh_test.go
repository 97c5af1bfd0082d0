//go:build e2e && !sbx

package e2e

import (
	"os/exec"
	"testing"

	"agentbox/internal/assert"
)

func TestOpenSSHReachesTheSandbox(t *testing.T) {
	p := newProject(t).create()
	p.agentbox("env", "set", `GREETING=a "b"`)
	block, warning := expect(t, 0, p.command("ssh-config"))
	assert.Contains(t, warning, "run code on this machine")
	p.agentbox("stop")

	client := exec.Command("bash", "-ec", `
		ssh -F "$0" $HOST 'pwd; echo "$GREETING $https_proxy"'
		ssh -F "$0" $HOST 'exit 7' || echo status $?
		ssh -F "$0" -tt $HOST tty
		echo copied >in; scp -F "$0" in $HOST:/tmp/; echo get /tmp/in out | sftp -F "$0" -b - $HOST; cat out
		ssh-agent ssh -F "$0" -A -o IdentityAgent=SSH_AUTH_SOCK $HOST 'echo "agent [$SSH_AUTH_SOCK]"; echo "listening [$(ss -Hlt sport = :22)]"'
		ssh -F "$0" -o ExitOnForwardFailure=yes -R 9000:127.0.0.1:$PORT $HOST true || echo no way back
		ssh -F "$0" -L $PORT:127.0.0.1:8000 $HOST python3 -m http.server -d /tmp 8000 >/dev/null 2>&1 &
		curl -fs --retry 60 --retry-delay 1 --retry-all-errors 127.0.0.1:$PORT/in | sed 's/^/forwarded /'
		kill $!`, writeFile(t, "config", block))
	client.Dir = t.TempDir()
	client.Env = append(client.Environ(), "HOST="+sandboxName+".agentbox", "PORT="+freePort(t))
	shown, _ := expect(t, 0, client)
	assert.Contains(t, shown, p.Dir+"\n"+`a "b" http://`, "status 7", "/dev/pts/", "\ncopied", "agent []", "listening []", "no way back", "forwarded copied")
}
