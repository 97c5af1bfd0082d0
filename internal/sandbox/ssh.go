package sandbox

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/kballard/go-shellquote"
	"golang.org/x/crypto/ssh"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/safetext"
)

// SSHCommand is the hidden command through which ssh reaches a sandbox.
const SSHCommand = "ssh-stdio"

const sshConfig = `Host %s
  User agent
  ProxyCommand %s
  IdentityFile %s
  UserKnownHostsFile %s
  StrictHostKeyChecking yes
  UpdateHostKeys no
  PreferredAuthentications publickey
  IdentitiesOnly yes
  IdentityAgent none
  ForwardAgent no
  ForwardX11 no
`

// SSHConfig gives the guest keys that serve nothing else, and returns a block for ~/.ssh/config.
// The VM ends as it was found.
func (s Sandbox) SSHConfig(ctx context.Context) (string, error) {
	host, dir := s.Name+".agentbox", filepath.Join(s.manager.stateDir(s.Name), "ssh")
	if strings.ContainsAny(dir+s.manager.Self, "\"\\$\r\n") {
		return "", fmt.Errorf("an SSH config cannot name %q or %q", dir, s.manager.Self)
	}
	clientFile, knownFile := filepath.Join(dir, "client_key"), filepath.Join(dir, "known_hosts")
	err := s.awake(ctx, func(s Sandbox) error {
		_, client, clientErr := keyPair(clientFile)
		hostKey, server, serverErr := keyPair(filepath.Join(dir, "host_key"))
		keys, err := json.Marshal(guestconf.SSHKeys{Host: hostKey, Authorized: client})
		if err := errors.Join(clientErr, serverErr, err); err != nil {
			return err
		}
		if err := renameio.WriteFile(knownFile, append([]byte(host+" "), server...), 0o600, renameio.WithTempDir(dir)); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, installLimit)
		defer cancel()
		return s.runTool(ctx, driver.Command{Args: []string{guestconf.Binary, "ssh", "keys"}, Stdin: bytes.NewReader(keys), Stdout: io.Discard})
	})
	literal := strings.NewReplacer("%", "%%").Replace
	proxy := shellquote.Join(s.manager.Self, SSHCommand, s.Name)
	return fmt.Sprintf(sshConfig, host, literal(proxy), `"`+literal(clientFile)+`"`, `"`+literal(knownFile)+`"`), err
}

// keyPair reads the private key in a file, which it makes if it is missing.
func keyPair(path string) (private, public []byte, err error) {
	if private, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
		private, err = newKey(path)
	}
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is damaged; delete it: %w", path, err)
	}
	return private, ssh.MarshalAuthorizedKey(signer.PublicKey()), nil
}

func newKey(path string) ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(block)
	return text, renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// ServeSSH joins an SSH client's streams to a server in the named sandbox, which it starts if it must.
func (m *Manager) ServeSSH(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	record, err := m.registry().Get(name)
	if err != nil {
		return err
	}
	s, err := m.sandbox(record)
	if err != nil {
		return err
	}
	if isGone(filepath.Join(m.stateDir(name), "ssh")) {
		return fmt.Errorf("%s has no SSH keys yet\nMake them, in its project, with: agentbox ssh-config", name)
	}
	if err := s.Regate(ctx, false); err != nil {
		return err
	}
	if err := s.ready(ctx); err != nil {
		return err
	}
	// sshd ends with a failure whenever its client leaves, and the client reports the real ones.
	_, err = s.Guest().Exec(ctx, driver.Command{Args: []string{guestconf.Binary, "ssh", "serve"}, Stdin: in, Stdout: out, Stderr: &safetext.Writer{To: m.Notes}})
	return err
}
