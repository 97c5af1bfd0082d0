package serve

import (
	"slices"
	"strings"
)

// Environment is a list of NAME=VALUE. The last value of a name counts.
type Environment []string

// agentbox's own variables, by which the host sets up a guest's server.
const (
	// AllModes runs Telegram and cron beside the API.
	AllModes = "AGENTBOX_ALL_MODES"
	// BotServer replaces Telegram's own Bot API server.
	BotServer = "AGENTBOX_TELEGRAM_API_URL"
	// ZoneFile describes the time zone of the schedules, in place of TZ.
	ZoneFile = "AGENTBOX_ZONE_FILE"
)

// Variable is the strongest name of one of claudebox's settings.
func Variable(setting string) string { return namesOf(setting)[0] }

// Forwarded returns the variables that the user has named for the guest:
// CLAUDEBOX_ENV_X, and its aliases, set X.
func Forwarded(host []string) Environment {
	var forwarded Environment
	for _, name := range []string{"GIT_NAME", "GIT_EMAIL"} {
		if value := Environment(host).Setting(name); value != "" {
			forwarded = append(forwarded, "CLAUDEBOX_"+name+"="+value)
		}
	}
	for _, prefix := range []string{"CLAUDE_ENV_", "CLAUDEBOX_ENV_", "AICODEBOX_ENV_"} {
		for _, variable := range host {
			if variable, ok := strings.CutPrefix(variable, prefix); ok && strings.Index(variable, "=") > 0 {
				forwarded = append(forwarded, variable)
			}
		}
	}
	return forwarded
}

func (e Environment) lookup(name string) (value string, set bool) {
	for _, variable := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

// Get is the value of a variable, without the spaces around it.
func (e Environment) Get(name string) string {
	value, _ := e.lookup(name)
	return value
}

// setting returns the first of a setting's names that has a value, and that value.
func (e Environment) setting(setting string) (name, value string) {
	for _, name := range namesOf(setting) {
		if value := e.Get(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

// Setting is the value of one of claudebox's settings, such as API_MODE, under any of its names.
func (e Environment) Setting(setting string) string {
	_, value := e.setting(setting)
	return value
}

// namesOf lists the variables that carry one of claudebox's settings, the strongest first.
func namesOf(setting string) []string {
	names := []string{"AICODEBOX_" + setting, "CLAUDEBOX_" + setting}
	switch setting {
	case "API_MODE", "API_MODE_PORT", "API_MODE_TOKEN", "TELEGRAM_MODE", "CRON_MODE", "CRON_MODE_FILE":
		mode, rest, _ := strings.Cut(setting, "_MODE")
		return append(names, "CLAUDEBOX_MODE_"+mode+rest, "CLAUDE_MODE_"+mode+rest)
	case "TELEGRAM_MODE_TOKEN":
		return append(names, "CLAUDE_TELEGRAM_BOT_TOKEN")
	case "TELEGRAM_MODE_CONFIG":
		return append(names, "CLAUDE_TELEGRAM_CONFIG")
	case "WORKSPACE":
		return append(names, "CLAUDE_WORKSPACE", "AICODE_WORKSPACE")
	}
	return names
}

// WithoutTokens drops the server's tokens, under each of their names.
func (e Environment) WithoutTokens() Environment {
	secret := slices.Concat(namesOf("API_MODE_TOKEN"), namesOf("MCP_MODE_TOKEN"), namesOf("TELEGRAM_MODE_TOKEN"))
	return slices.DeleteFunc(slices.Clone(e), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		// A suffix, since CLAUDEBOX_ENV_ may stand before the name.
		return slices.ContainsFunc(secret, func(s string) bool { return strings.HasSuffix(name, s) })
	})
}

// ForAgents is WithoutTokens, and the Git identity that the variables ask for.
func (e Environment) ForAgents() Environment {
	r := reader{Environment: e}
	return append(e.WithoutTokens(), r.gitIdentity()...)
}

func splitList(text string) []string {
	list := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

// ForCron keeps the settings that say which agent runs the jobs, where, and with what history. None is secret.
func (e Environment) ForCron() Environment {
	names := slices.Concat(namesOf("CRON_MODE_HISTORY_DIR"), namesOf("WORKSPACE"), []string{"AGENTBOX_AGENT"})
	return slices.DeleteFunc(slices.Clone(e), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(names, name)
	})
}
