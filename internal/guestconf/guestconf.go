// Package guestconf describes what the host installs in a guest, and what the
// guest reports back.
package guestconf

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"agentbox/briefing"
)

// Paths in the guest.
const (
	Binary       = "/usr/local/bin/agentbox-guest"
	SettingsFile = "/etc/agentbox/sandbox.json"
	BriefingFile = "/etc/agentbox/agent-briefing.md"
)

// Files of a project that set up its sandboxes.
const (
	HostsFile = "agentbox/hosts"
	SetupFile = "agentbox/setup.sh"
)

// SetupVariable tells a new work tree that SetupFile is running, or that the command about to start will run it.
const (
	SetupVariable = "AGENTBOX_SETUP"
	SetupRunning  = "running"
	SetupNext     = "next"
)

// The programs that Binary becomes when it is called by their names.
const (
	ClaudeAgent   = "claude-agent"
	CodexAgent    = "codex-agent"
	HostFetch     = "host-fetch"
	WorkspaceInit = "agent-workspace-init"
	Orient        = "agentbox-orient"
)

// SettingsVersion is the version of SettingsFile that this release writes.
const SettingsVersion = 1

// Settings is all that a guest knows of its host.
type Settings struct {
	Version   int    `json:"version"` // set by Archive
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	HostURL   string `json:"host_url"`
	HostAlias string `json:"host_alias"`
	// LiveMount says that HostURL is the host's project folder itself.
	LiveMount bool   `json:"live_mount"`
	UserName  string `json:"user_name"`
	UserEmail string `json:"user_email"`
	// Gateway is where the host's model gateway answers, if the backend has one.
	Gateway string `json:"gateway,omitempty"`
	// CACerts are a company's certificate authorities, each as PEM.
	CACerts []string `json:"ca_certs,omitempty"`
}

// TrustEnv points the tools that bring their own authorities at the system's, if those include a company's.
func (s Settings) TrustEnv() []string {
	const system = "=/etc/ssl/certs/ca-certificates.crt"
	if len(s.CACerts) == 0 {
		return nil
	}
	return []string{"NODE_EXTRA_CA_CERTS" + system, "SSL_CERT_FILE" + system, "REQUESTS_CA_BUNDLE" + system}
}

const caPrefix = "/usr/local/share/ca-certificates/agentbox-"

// Unpack is the shell script with which the guest's root takes in an Archive.
// Rebuilding the trust store is slow, so that happens only after a change.
const Unpack = `rm -f ` + caPrefix + `*.crt
tar -x -C /
set -- ` + caPrefix + `*.crt
trusted=/etc/agentbox/trusted.pem
if [ -e "$1" ]; then
	cat "$@" | cmp -s - $trusted || { : >$trusted; update-ca-certificates; cat "$@" >$trusted; }
elif [ -e $trusted ]; then
	update-ca-certificates --fresh
	rm $trusted
fi`

// Uncover goes before an Unpack that replaces Binary, which a guest's init may have mounted.
const Uncover = "! mountpoint -q " + Binary + " || umount --lazy " + Binary + "\n"

// Archive writes the guest's files as a tar stream, for Unpack.
// It names no folder, so the folders that exist keep their modes.
// guestBinary is empty for a guest that has it already.
func Archive(w io.Writer, guestBinary string, s Settings) error {
	s.Version = SettingsVersion
	settings, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	sandbox := briefing.Sandbox{Workspace: s.Workspace, HostAlias: s.HostAlias}
	if s.LiveMount {
		sandbox.LiveMount = s.HostURL
	}

	type entry struct {
		tar.Header
		content []byte
	}
	entries := []entry{
		{tar.Header{Name: BriefingFile, Mode: 0o644}, []byte(briefing.Text(sandbox))},
		{tar.Header{Name: SettingsFile, Mode: 0o644}, append(settings, '\n')},
	}
	if guestBinary != "" {
		binary, err := os.ReadFile(guestBinary)
		if err != nil {
			return fmt.Errorf("read the guest's program: %w\ninstall it beside agentbox with: ./install.sh", err)
		}
		entries = append(entries, entry{tar.Header{Name: Binary, Mode: 0o755}, binary})
	}
	for i, cert := range s.CACerts {
		entries = append(entries, entry{tar.Header{Name: fmt.Sprintf("%s%d.crt", caPrefix, i), Mode: 0o644}, []byte(cert)})
	}
	for _, name := range []string{ClaudeAgent, CodexAgent, HostFetch, WorkspaceInit, Orient} {
		entries = append(entries, entry{Header: tar.Header{
			Typeflag: tar.TypeSymlink, Name: path.Join(path.Dir(Binary), name), Linkname: path.Base(Binary), Mode: 0o777,
		}})
	}
	archive := tar.NewWriter(w)
	for _, e := range entries {
		// A fixed time, since tar warns of one that is ahead of the guest's clock.
		e.Name, e.Size, e.ModTime = strings.TrimPrefix(e.Name, "/"), int64(len(e.content)), time.Unix(1e9, 0)
		if err := archive.WriteHeader(&e.Header); err != nil {
			return err
		}
		if _, err := io.Copy(archive, bytes.NewReader(e.content)); err != nil {
			return err
		}
	}
	return archive.Close()
}
