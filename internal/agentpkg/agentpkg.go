// Package agentpkg fetches and unpacks the pinned releases of the coding agents.
package agentpkg

import (
	"path"
	"strings"
)

// Package is an agent as its maker publishes it for x86-64 Linux.
type Package struct {
	Command string // what the user types
	Version string

	spec      string // npm's name@version
	integrity string // npm's hash of the archive, if the release is the pinned one
	folder    string // the part of the archive that is installed
	program   string // within folder
}

// Claude is the pinned Claude Code.
func Claude() Package {
	const version = "2.1.358"
	return Package{
		Command:   "claude",
		Version:   version,
		spec:      "@anthropic-ai/claude-code-linux-x64@" + version,
		integrity: "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
		folder:    "package/",
		program:   "claude",
	}
}

// Codex is the pinned Codex CLI, with the programs that it expects beside it.
func Codex() Package {
	const version = "0.177.3"
	return Package{
		Command:   "codex",
		Version:   version,
		spec:      "@openai/codex@" + version + "-linux-x64",
		integrity: "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==",
		folder:    "package/vendor/x86_64-unknown-linux-musl/",
		program:   "bin/codex",
	}
}

// At is another release of the agent, or for "" this one. Only npm's own check
// of the download then stands behind it.
func (p Package) At(version string) Package {
	if version != "" && version != p.Version {
		p.spec, p.Version, p.integrity = strings.Replace(p.spec, "@"+p.Version, "@"+version, 1), version, ""
	}
	return p
}

// Dir is the agent's folder in a guest.
func (p Package) Dir() string { return path.Join("/opt/agentbox", p.Command) }

// Program is the agent's executable in a guest.
func (p Package) Program() string { return path.Join(p.Dir(), p.program) }
