package guesttool

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"agentbox/internal/guestconf"
)

const (
	sshServer = "/usr/sbin/sshd"
	// carriedVariables takes this sandbox's variables past sshd, which drops them.
	carriedVariables = "AGENTBOX_SSH_ENV"
)

func (t Tool) sshCommand() *cobra.Command {
	step := func(use string, run func(dir string) error) *cobra.Command {
		return &cobra.Command{Use: use, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
			return run(filepath.Join(os.Getenv("HOME"), ".local", "state", "agentbox", "ssh"))
		}}
	}
	command := &cobra.Command{Use: "ssh", Hidden: true}
	command.AddCommand(step("keys", takeSSHKeys), step("serve", t.serveSSH), step("session", t.sshSession))
	return command
}

func takeSSHKeys(dir string) error {
	if _, err := os.Stat(sshServer); err != nil {
		return errors.New("the sandbox has no SSH server\nallow its package mirror, then run in it: sudo apt-get update && sudo apt-get install openssh-server")
	}
	var keys guestconf.SSHKeys
	if err := json.NewDecoder(os.Stdin).Decode(&keys); err != nil {
		return fmt.Errorf("read the keys: %w", err)
	}
	return errors.Join(os.MkdirAll(dir, 0o700),
		renameio.WriteFile(filepath.Join(dir, "host_key"), keys.Host, 0o600, renameio.WithTempDir(dir)),
		renameio.WriteFile(filepath.Join(dir, "authorized_keys"), keys.Authorized, 0o600, renameio.WithTempDir(dir)))
}

// serveSSH becomes an SSH server for one client, on the standard streams.
func (t Tool) serveSSH(dir string) error {
	argv := []string{sshServer, "-i", "-e", "-f", os.DevNull, "-h", filepath.Join(dir, "host_key")}
	for _, option := range []string{
		"AuthorizedKeysFile " + filepath.Join(dir, "authorized_keys"), "AuthenticationMethods publickey", "StrictModes no",
		"AllowAgentForwarding no", "X11Forwarding no", "AllowTcpForwarding local", "AllowStreamLocalForwarding local",
		"UsePAM no", "PrintMotd no", "PrintLastLog no", "LogLevel ERROR", "Subsystem sftp /usr/lib/openssh/sftp-server",
		"ForceCommand " + guestconf.Binary + " ssh session",
		"SetEnv " + carriedVariables + "=" + base64.RawURLEncoding.EncodeToString([]byte(strings.Join(os.Environ(), "\x00"))),
	} {
		argv = append(argv, "-o", option)
	}
	return t.become(argv)
}

// sshSession enters the clone as any other shell or command does.
func (t Tool) sshSession(string) error {
	carried, err := base64.RawURLEncoding.DecodeString(os.Getenv(carriedVariables))
	if err := errors.Join(err, os.Unsetenv(carriedVariables)); err != nil {
		return err
	}
	if err := setEnvironment(slices.Concat(os.Environ(), strings.FieldsFunc(string(carried), func(r rune) bool { return r == 0 }))); err != nil {
		return err
	}
	argv := []string{guestconf.Binary, "enter", "--", cmp.Or(os.Getenv("SHELL"), "bash")}
	if asked := os.Getenv("SSH_ORIGINAL_COMMAND"); asked != "" {
		return t.become(append(argv, "-c", asked))
	}
	return t.become(append(argv, "-l"))
}
