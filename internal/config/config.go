// Package config reads the user's settings. The file is parsed, never executed.
package config

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"agentbox/allowlist"
)

// Backend chooses what runs new sandboxes.
type Backend string

// The backends. BackendAuto takes sbx when it is on PATH.
const (
	BackendAuto Backend = "auto"
	BackendSbx  Backend = "sbx"
	BackendQEMU Backend = "qemu"
)

// Accel chooses between hardware virtualisation and emulation.
type Accel string

// The accelerators. AccelKVM never falls back to emulation.
const (
	AccelAuto Accel = "auto"
	AccelKVM  Accel = "kvm"
	AccelTCG  Accel = "tcg"
)

// Config is every setting, checked and with defaults filled in.
type Config struct {
	Backend      Backend
	Accel        Accel
	Template     string // as typed
	SandboxName  string // as typed; empty to name it after the project
	CPUs         int
	Memory       int64            // bytes, in whole MiB
	Disk         int64            // bytes, in whole MiB
	Network      []allowlist.Rule // what a new sandbox may reach
	AptMirror    string           // empty for the bootstrap tool's own
	FetchLimit   int64            // bytes per fetch from the guest
	FetchTimeout time.Duration

	BuilderNetwork []allowlist.Rule // what the throwaway template builder may reach
	TemplateSetup  string           // absolute path of a script that extends the template, or empty
	CACert         string           // absolute path, or empty; see ReadCACerts

	// The agents' releases. Empty means the ones that agentbox pins.
	ClaudeVersion, CodexVersion string

	// Where the model gateway sends requests. Neither ends in a slash.
	AnthropicBaseURL string
	OpenAIBaseURL    string
}

// Load reads the file at path, which may be missing. A variable that is not
// empty overrides the key of the same name.
func Load(path string, getenv func(string) string) (Config, error) {
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		return Config{}, fmt.Errorf("read the size of this machine's memory: %w", err)
	}
	config := sizedFor(runtime.NumCPU(), int64(host.Totalram)*int64(host.Unit))
	settings, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	var defaults, overrides []setting
	for _, key := range keys() {
		defaults = append(defaults, setting{key, key.fallback, "defaults"})
		if value := strings.TrimSpace(getenv(key.name)); value != "" {
			overrides = append(overrides, setting{key, value, "environment"})
		}
	}
	for _, layer := range [][]setting{defaults, settings, overrides} {
		for _, setting := range layer {
			if err := setting.applyTo(&config, getenv("HOME")); err != nil {
				return Config{}, err
			}
		}
	}
	return config, nil
}

// sizedFor gives a guest half of a small host's memory and a quarter of a large one's.
func sizedFor(hostCPUs int, hostMemory int64) Config {
	memory := max(min(hostMemory/2, 4*units.GiB), hostMemory/4)
	memory -= memory % (256 * units.MiB)
	return Config{CPUs: min(hostCPUs, 8), Memory: min(max(memory, units.GiB), 16*units.GiB)}
}
