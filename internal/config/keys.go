package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/docker/go-units"

	"agentbox/allowlist"
)

const (
	networkKey      = "AGENTBOX_NETWORK"
	caCertKey       = "AGENTBOX_CA_CERT"
	setupKey        = "AGENTBOX_TEMPLATE_SETUP"
	providerNetwork = "api.anthropic.com:443,claude.ai:443,platform.claude.com:443,api.openai.com:443,auth.openai.com:443,chatgpt.com:443"
)

type key struct {
	name     string
	fallback string // the default, as it would be typed
	set      func(c *Config, value string) error
}

// keys lists every setting. A test holds the example file and the manual to it.
func keys() []key {
	return []key{
		{"AGENTBOX_BACKEND", "auto", func(c *Config, v string) error {
			return setChoice(&c.Backend, v, BackendAuto, BackendSbx, BackendQEMU)
		}},
		{"AGENTBOX_ACCEL", "auto", func(c *Config, v string) error { return setChoice(&c.Accel, v, AccelAuto, AccelKVM, AccelTCG) }},
		{"AGENTBOX_TEMPLATE", "agent-shell:v1", func(c *Config, v string) error { return setWord(&c.Template, v) }},
		{"AGENTBOX_SANDBOX_NAME", "", func(c *Config, v string) error { return setWord(&c.SandboxName, v) }},
		{"AGENTBOX_CPUS", "", func(c *Config, v string) error { return setCount(&c.CPUs, v, 255) }},
		{"AGENTBOX_MEMORY", "", func(c *Config, v string) error { return setSize(&c.Memory, v, 512*units.MiB, units.TiB) }},
		{"AGENTBOX_DISK", "64GiB", func(c *Config, v string) error { return setSize(&c.Disk, v, 8*units.GiB, units.TiB) }},
		{networkKey, providerNetwork, func(c *Config, v string) error { return setRules(&c.Network, v) }},
		{caCertKey, "", func(c *Config, v string) error { return setPath(&c.CACert, v) }},
		{"AGENTBOX_ANTHROPIC_BASE_URL", "https://api.anthropic.com", func(c *Config, v string) error { return setBaseURL(&c.AnthropicBaseURL, v) }},
		{"AGENTBOX_OPENAI_BASE_URL", "https://api.openai.com/v1", func(c *Config, v string) error { return setBaseURL(&c.OpenAIBaseURL, v) }},
		{"AGENTBOX_CLAUDE_VERSION", "", func(c *Config, v string) error { return setVersion(&c.ClaudeVersion, v) }},
		{"AGENTBOX_CODEX_VERSION", "", func(c *Config, v string) error { return setVersion(&c.CodexVersion, v) }},
		{setupKey, "", func(c *Config, v string) error { return setPath(&c.TemplateSetup, v) }},
		{"AGENTBOX_BUILDER_NETWORK", "", func(c *Config, v string) error { return setRules(&c.BuilderNetwork, v) }},
		{"AGENTBOX_APT_MIRROR", "", func(c *Config, v string) error { return setURL(&c.AptMirror, v) }},
		{"AGENTBOX_FETCH_LIMIT", "2GiB", func(c *Config, v string) error { return setSize(&c.FetchLimit, v, units.MiB, units.TiB) }},
		{"AGENTBOX_FETCH_TIMEOUT", "10m", func(c *Config, v string) error { return setDuration(&c.FetchTimeout, v) }},
	}
}

// setting is a value for a key, and where it was found.
type setting struct {
	key    key
	value  string
	origin string
}

func (s setting) applyTo(config *Config, home string) error {
	// Emptying the network list must not bring the default hosts back.
	if s.value == "" && s.key.name != networkKey {
		return nil
	}
	if rest, found := strings.CutPrefix(s.value, "~/"); found && home != "" && (s.key.name == caCertKey || s.key.name == setupKey) {
		s.value = filepath.Join(home, rest)
	}
	if err := s.key.set(config, s.value); err != nil {
		return fmt.Errorf("%s: %s: %w", s.origin, s.key.name, err)
	}
	return nil
}

func setChoice[T ~string](field *T, value string, choices ...T) error {
	*field = T(strings.ToLower(value))
	if !slices.Contains(choices, *field) {
		return fmt.Errorf("%.80q is not one of %v", value, choices)
	}
	return nil
}

func setWord(field *string, value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return fmt.Errorf("%+.80q must be one word of printable ASCII", value)
	}
	*field = value
	return nil
}

func setVersion(field *string, value string) error {
	if *field = strings.TrimPrefix(value, "v"); !regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.]+)?$`).MatchString(*field) {
		return fmt.Errorf("%.80q is not an exact version, such as 2.1.358", value)
	}
	return nil
}

func setCount(field *int, value string, most int) error {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 || count > most {
		return fmt.Errorf("%.80q is not a whole number from 1 to %d", value, most)
	}
	*field = count
	return nil
}

func setSize(field *int64, value string, least, most int64) error {
	size, err := units.RAMInBytes(value)
	if err != nil || size < least || size > most {
		return fmt.Errorf("%.80q is not a size from %s to %s; write a number and its unit, as in 8GiB",
			value, units.BytesSize(float64(least)), units.BytesSize(float64(most)))
	}
	*field = size - size%units.MiB
	return nil
}

func setDuration(field *time.Duration, value string) error {
	duration, err := time.ParseDuration(value)
	if err != nil || duration < time.Second || duration > 24*time.Hour {
		return fmt.Errorf("%.80q is not a time from 1s to 24h; write a number and its unit, as in 90s or 10m", value)
	}
	*field = duration
	return nil
}

// setURL does not repeat a bad value, which may hold a password.
func setURL(field *string, value string) error {
	parsed, err := url.Parse(value)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || setWord(field, value) != nil {
		return errors.New("the value is not an http or https URL, such as https://mirror.example/debian")
	}
	return nil
}

func setBaseURL(field *string, value string) error {
	if setURL(field, strings.TrimRight(value, "/")) != nil || strings.ContainsAny(value, "@?#") {
		return errors.New("the value is not an http or https URL without a user or a query, such as https://models.example/v1")
	}
	return nil
}

// setPath refuses a relative path, which would name a file of whichever
// repository the command is run in.
func setPath(field *string, value string) error {
	if !filepath.IsAbs(value) {
		return fmt.Errorf("%.80q is not a full path; start it with / or ~/", value)
	}
	*field = filepath.Clean(value)
	return nil
}

func setRules(field *[]allowlist.Rule, value string) (err error) {
	*field, err = ParseRules(value)
	return err
}

// ParseRules reads network rules separated by commas, or the word none.
func ParseRules(list string) ([]allowlist.Rule, error) {
	if strings.EqualFold(strings.TrimSpace(list), "none") {
		return nil, nil
	}
	var rules []allowlist.Rule
	seen := map[allowlist.Rule]bool{}
	for text := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		rule, err := allowlist.Parse(text)
		switch {
		case err != nil:
			return nil, err
		case allowlist.DropsPath(text):
			return nil, fmt.Errorf("a rule opens a whole host, not a path; write %s if that is meant", rule)
		case rule.String() == "none":
			return nil, errors.New("none stands alone; remove it, or the other rules")
		case !seen[rule]:
			seen[rule] = true
			rules = append(rules, rule)
		}
	}
	return rules, nil
}
