//go:build e2e && !sbx

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentbox/internal/assert"
)

// companyCertificate returns a certificate for the host, and the PEM of the authority that signed it.
func companyCertificate(t *testing.T) (tls.Certificate, string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Company CA"}, NotBefore: from, NotAfter: until, SubjectKeyId: []byte{1},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	sign := func(certificate *x509.Certificate) []byte {
		der, err := x509.CreateCertificate(rand.Reader, certificate, authority, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	leaf := sign(&x509.Certificate{Subject: pkix.Name{CommonName: hostAlias}, DNSNames: []string{hostAlias}, NotBefore: from, NotAfter: until})
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(authority)}))
}

func TestToolsUseTheProxyAndTheCompanyCA(t *testing.T) {
	certificate, authority := companyCertificate(t)
	var asked screen
	mirror := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&asked, r.URL.Path)
		http.NotFound(w, r)
	}))
	mirror.TLS, mirror.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	mirror.StartTLS()
	defer mirror.Close()
	_, port, _ := net.SplitHostPort(mirror.Listener.Addr().String())
	url := "https://" + hostAlias + ":" + port

	t.Setenv("AGENTBOX_CA_CERT", write(t, filepath.Join(t.TempDir(), "ca.pem"), authority))
	p := newProject(t).create()
	p.agentbox("allow", "localhost:"+port)
	// Without the alias, only a tool that asks the proxy can find the server.
	p.guest("sudo sed -i /" + hostAlias + "/d /etc/hosts")
	for tool, command := range map[string]string{
		"curl": "curl -s URL", "git": "git ls-remote URL", "npm": "npm view --no-update-notifier --registry URL left-pad",
		"pip": "pip download --disable-pip-version-check --retries 0 --index-url URL left-pad",
		"apt": `sh -c 'echo "deb URL ./" >/tmp/a.list; exec apt-get update -o Dir::Etc::SourceList=/tmp/a.list -o Dir::Etc::SourceParts=-'`,
	} {
		for _, user := range []string{"env", "sudo"} {
			if tool == "apt" && user == "env" {
				continue
			}
			path := "/" + tool + "-" + user + "/"
			said := p.guest("cd; " + user + " " + strings.Replace(command, "URL", url+path, 1) + " 2>&1 || :")
			if !strings.Contains(asked.String(), path) {
				t.Errorf("%s %s did not arrive: %s", user, tool, said)
			}
		}
	}

	t.Setenv("AGENTBOX_CA_CERT", "")
	p.agentbox("update")
	assert.Contains(t, p.guestFails("curl -sS "+url), "certificate")
}

// startPostgres returns the port of a new server. As root, it runs it as "nobody".
func startPostgres(t *testing.T) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	bin := filepath.Dir(append(found, "/usr/bin/initdb")[0])
	dir, err := os.MkdirTemp("", "agentbox-postgres-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var user *syscall.Credential
	if os.Getuid() == 0 {
		user = &syscall.Credential{Uid: 65534, Gid: 65534}
		expect(t, 0, exec.Command("chown", "65534", dir))
	}
	run := func(program string, args ...string) {
		cmd := exec.Command(filepath.Join(bin, program), append([]string{"-D", dir + "/data"}, args...)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, &syscall.SysProcAttr{Credential: user}
		expect(t, 0, cmd)
	}
	port := freePort(t)
	run("initdb", "--no-sync", "--auth=trust", "--username=tester")
	run("pg_ctl", "start", "--log", dir+"/log", "-o", "-h 127.0.0.1 -k '' -p "+port)
	t.Cleanup(func() { run("pg_ctl", "stop", "--mode=immediate") })
	return port
}

func TestAHostDatabaseWorksOverPlainTCPWhileAllowed(t *testing.T) {
	port := startPostgres(t)
	p := newProject(t).create()
	query := "psql -At -h " + hostAlias + " -p " + port + " -U tester postgres -c 'select 6*7'"
	p.guestFails(query)
	assert.Contains(t, p.agentbox("allow", "localhost:"+port), hostAlias+":"+port)
	if got := p.guest(query); got != "42" {
		t.Errorf("got %q", got)
	}
	p.agentbox("deny", "localhost:"+port)
	p.guestFails(query)
}
