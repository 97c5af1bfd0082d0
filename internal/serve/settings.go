package serve

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentbox/servermodes"
)

const defaultGraceSeconds = 30

// Surface is one of the server's two HTTP faces.
type Surface struct {
	On    bool
	Port  uint16
	Token string
}

// Settings is a server as claudebox's variables describe it.
type Settings struct {
	// API is REST and OpenAI. MCP shares its port when both are on.
	API, MCP Surface
	// Telegram and Cron give way to API, unless AllModes is set.
	Telegram, Cron       bool
	MCPHosts, MCPOrigins []string
	// Models is nil for the agent's own list.
	Models []string
	// Engine has no Root unless a variable names one.
	Engine servermodes.Config
	// Grace is how long runs may go on once the server is told to stop.
	Grace time.Duration
	Debug bool
	// Warnings name the settings that have no effect.
	Warnings []string
	// Environment is what all this was read from, tokens included.
	Environment Environment
}

// ServesHTTP reports whether the server needs a port.
func (s Settings) ServesHTTP() bool { return s.API.On || s.MCP.On }

// Port is the one port that the server listens on.
func (s *Settings) Port() *uint16 {
	if s.API.On {
		return &s.API.Port
	}
	return &s.MCP.Port
}

// HasMode reports whether any variable asks for a server.
func (s Settings) HasMode() bool { return s.ServesHTTP() || s.Telegram || s.Cron }

// Settings reads claudebox's variables and agentbox's own. It reports every bad value.
func (e Environment) Settings() (Settings, error) {
	r := reader{Environment: e}
	home := e.Get("HOME")
	settings := Settings{
		API: r.surface("API_MODE", 8080), MCP: r.surface("MCP_MODE", 8081),
		Telegram: r.mode("TELEGRAM_MODE"), Cron: r.mode("CRON_MODE"),
		MCPHosts: r.allowlist("MCP_MODE_ALLOWED_HOSTS"), MCPOrigins: r.allowlist("MCP_MODE_ALLOWED_ORIGINS"),
		Debug: slices.Contains([]string{"1", "true", "yes"}, strings.ToLower(e.Get("DEBUG"))),
		Engine: servermodes.Config{
			Root:       e.Setting("WORKSPACE"),
			StateDir:   e.StateDir(),
			Agent:      cmp.Or(e.Get("AGENTBOX_AGENT"), servermodes.Claude),
			Env:        append(e.WithoutTokens(), r.gitIdentity()...),
			HintFile:   cmp.Or(e.Get("CLAUDEBOX_SYSTEM_HINT_FILE"), filepath.Join(home, ".claude", "system-hint.txt")),
			SkillsDir:  cmp.Or(e.Get("CLAUDEBOX_ALWAYS_SKILLS_DIR"), filepath.Join(home, ".claude", ".always-skills")),
			MaxRunning: r.count("AGENTBOX_MAX_RUNNING"), MaxQueued: r.count("AGENTBOX_MAX_QUEUED"),
			Timeout: time.Duration(r.count("AGENTBOX_RUN_TIMEOUT_SECONDS")) * time.Second,
		},
	}
	settings.Environment = e
	settings.Grace = time.Duration(cmp.Or(r.count("AGENTBOX_STOP_GRACE_SECONDS"), defaultGraceSeconds)) * time.Second
	if settings.API.On && (settings.Telegram || settings.Cron) && e.Get(AllModes) != "1" {
		settings.Telegram, settings.Cron = false, false
		settings.Warnings = append(settings.Warnings, "API mode takes precedence, so Telegram and cron stay off; set "+AllModes+"=1 to run them too")
	}
	if models := e.Setting("AVAILABLE_MODELS"); models != "" {
		settings.Models = splitList(models)
	}
	if allowed := e.Get("AGENTBOX_ALLOWED_ARGS"); allowed != "" {
		settings.Engine.AllowedArgs = splitList(allowed)
	}
	return settings, errors.Join(r.failures...)
}

// StateDir holds the server's results, sessions and log, and the branches' work trees.
func (e Environment) StateDir() string {
	return filepath.Join(cmp.Or(e.Get("XDG_STATE_HOME"), filepath.Join(e.Get("HOME"), ".local", "state")), "agentbox-guest")
}

type reader struct {
	Environment
	failures []error
}

func (r *reader) failf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

// mode is on only for 1, as in claudebox.
func (r *reader) mode(setting string) bool {
	name, value := r.setting(setting)
	if !slices.Contains([]string{"", "1", "0", "false", "no", "off"}, strings.ToLower(value)) {
		r.failf("%s is %q; set it to 1 or 0", name, value)
	}
	return value == "1"
}

func (r *reader) surface(mode string, port uint16) Surface {
	surface := Surface{On: r.mode(mode), Port: port, Token: r.Setting(mode + "_TOKEN")}
	if name, value := r.setting(mode + "_PORT"); value != "" {
		port, err := strconv.ParseUint(value, 10, 16)
		if err != nil {
			r.failf("%s is %q, which is not a port from 1 to 65535", name, value)
		}
		surface.Port = uint16(port)
	}
	return surface
}

func (r *reader) allowlist(setting string) []string {
	name, value := r.setting(setting)
	if strongest, set := r.lookup("AICODEBOX_" + setting); set {
		name, value = "AICODEBOX_"+setting, strongest
	}
	if name == "" {
		return nil
	}
	list := splitList(value)
	if len(list) == 0 {
		r.failf("%s is empty, so no client could connect; unset it to allow loopback", name)
	}
	return list
}

func (r *reader) count(name string) int {
	value := r.Get(name)
	n, err := strconv.ParseInt(value, 10, 32)
	if value != "" && (err != nil || n < 1) {
		r.failf("%s is %q, which is not a whole number above 0", name, value)
	}
	return int(n)
}

func (r *reader) gitIdentity() (env []string) {
	for _, field := range []string{"NAME", "EMAIL"} {
		name, value := r.setting("GIT_" + field)
		if strings.ContainsAny(value, "\r\n") {
			r.failf("%s has more than one line", name)
		}
		if value != "" {
			env = append(env, "GIT_AUTHOR_"+field+"="+value, "GIT_COMMITTER_"+field+"="+value)
		}
	}
	return env
}
