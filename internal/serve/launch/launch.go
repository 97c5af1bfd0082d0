// Package launch turns the flags of `agentbox serve`, and the host's variables,
// into the job that starts a guest's server. It checks every file beforehand.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentbox/allowlist"
	"agentbox/internal/jobs"
	"agentbox/internal/serve"
	"agentbox/servermodes"
	"agentbox/servermodes/cron"
	"agentbox/servermodes/telegram"
)

const telegramServer = "https://api.telegram.org"

// Request is what the flags ask for. Telegram and Cron are files of the host.
type Request struct {
	API, MCP       bool
	Telegram, Cron string
	Port           uint16
	Agent          string
}

// Plan is a Request with its defaults filled in, ready to start.
type Plan struct {
	Request
	Spec jobs.Spec
	// APIToken and MCPToken are set if the user has chosen them.
	APIToken, MCPToken string
	// Model is one that OpenAI clients can name.
	Model string
	Grace time.Duration
	// BotHost is what the server must reach, if it talks to Telegram.
	BotHost *allowlist.Rule
}

// Plan reads the files. The guest reaches the host's loopback as hostAlias.
func (r Request) Plan(host serve.Environment, hostAlias string) (Plan, error) {
	forwarded := serve.Forwarded(host)
	// A token is named for the guest with the prefix CLAUDEBOX_ENV_, or without.
	named := slices.Concat(host, forwarded)
	p := Plan{Request: r, APIToken: named.Setting("API_MODE_TOKEN"), MCPToken: named.Setting("MCP_MODE_TOKEN")}
	if r.Agent != "" {
		forwarded = append(forwarded, "AGENTBOX_AGENT="+r.Agent)
	}
	settings, err := forwarded.Settings()
	if err != nil {
		return p, err
	}
	if !slices.Contains([]string{servermodes.Claude, servermodes.Codex}, settings.Engine.Agent) {
		return p, fmt.Errorf("unknown agent %.40q; use claude or codex", settings.Engine.Agent)
	}
	if err := p.chooseModes(settings); err != nil {
		return p, err
	}
	p.Spec.Env = slices.Concat(forwarded, []string{
		serve.AllModes + "=1", mode("API_MODE", p.API), mode("MCP_MODE", p.MCP), mode("TELEGRAM_MODE", p.Telegram != ""), mode("CRON_MODE", p.Cron != ""),
	})
	usesBot, err := p.addFiles(host)
	if err == nil && usesBot {
		err = p.addBot(named, hostAlias)
	}
	return p, err
}

func mode(setting string, on bool) string {
	if on {
		return serve.Variable(setting) + "=1"
	}
	return serve.Variable(setting) + "=0"
}

// chooseModes lets the flags decide, or else the variables, or else serves all of HTTP.
func (p *Plan) chooseModes(settings serve.Settings) error {
	if !p.API && !p.MCP && p.Telegram == "" && p.Cron == "" {
		if settings.Telegram || settings.Cron {
			return errors.New("the bot and the scheduler need their files from the host\nName them with: agentbox serve --telegram FILE --cron FILE")
		}
		p.API, p.MCP = settings.API.On || !settings.MCP.On, settings.MCP.On || !settings.API.On
	}
	settings.API.On, settings.MCP.On = p.API, p.MCP
	if settings.ServesHTTP() {
		if p.Port = cmp.Or(p.Port, *settings.Port()); p.Port == 0 {
			return errors.New("the port must be from 1 to 65535")
		}
	} else if p.Port != 0 {
		return errors.New("only --api and --mcp use a port; add one of them, or leave out --port")
	}
	p.Model, p.Grace = cmp.Or(settings.OfferedModels()...), settings.Grace
	return nil
}

func (p *Plan) addFiles(host serve.Environment) (usesBot bool, err error) {
	if p.Telegram != "" {
		file, err := TelegramFile(p.Telegram)
		if err != nil {
			return false, err
		}
		p.Spec.Files = append(p.Spec.Files, file)
		if p.Telegram, err = filepath.Abs(p.Telegram); err != nil {
			return false, err
		}
	}
	var plans []cron.Plan
	if p.Cron != "" {
		if plans, err = AddCronFile(&p.Spec, p.Cron, host); err != nil {
			return false, err
		}
		p.Cron, err = filepath.Abs(p.Cron)
	}
	return p.Telegram != "" || slices.ContainsFunc(plans, func(job cron.Plan) bool { return job.ChatID != 0 }), err
}

// TelegramFile checks a telegram.yml, and returns it as the guest takes it.
func TelegramFile(path string) (jobs.File, error) {
	if err := telegram.CheckFile(path); err != nil {
		return jobs.File{}, err
	}
	content, err := os.ReadFile(path)
	return jobs.File{Variable: serve.Variable("TELEGRAM_MODE_CONFIG"), Name: "telegram.yml", Content: content}, err
}

// AddCronFile checks a cron.yaml, and adds it and the host's time zone to a job.
func AddCronFile(spec *jobs.Spec, path string, host serve.Environment) ([]cron.Plan, error) {
	plans, err := cron.CheckFile(path, time.Now())
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	spec.Files = append(spec.Files, jobs.File{Variable: serve.Variable("CRON_MODE_FILE"), Name: "cron.yaml", Content: content})
	if zone := cmp.Or(serve.Forwarded(host).Get("TZ"), host.Get("TZ")); zone != "" && !filepath.IsAbs(zoneFile(zone)) {
		spec.Env = append(spec.Env, "TZ="+zone)
	} else if data, err := os.ReadFile(cmp.Or(zoneFile(zone), "/etc/localtime")); err == nil {
		// A host without the file keeps UTC, as the guest does.
		spec.Files = append(spec.Files, jobs.File{Variable: serve.ZoneFile, Name: "localtime", Content: data})
	}
	return plans, nil
}

func zoneFile(tz string) string { return strings.TrimPrefix(tz, ":") }

func (p *Plan) addBot(named serve.Environment, hostAlias string) error {
	token := named.Setting("TELEGRAM_MODE_TOKEN")
	if token == "" {
		return errors.New("the bot's token is missing\nGet one from @BotFather, and set CLAUDEBOX_TELEGRAM_MODE_TOKEN")
	}
	server, err := url.Parse(cmp.Or(named.Get(serve.BotServer), telegramServer))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" {
		return fmt.Errorf("%s is not an http or https URL", serve.BotServer)
	}
	rule, err := allowlist.Parse(net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), map[string]string{"http": "80", "https": "443"}[server.Scheme])))
	if err != nil {
		return fmt.Errorf("%s: %w", serve.BotServer, err)
	}
	if server.Hostname() == "localhost" {
		server.Host = net.JoinHostPort(hostAlias, server.Port())
	}
	p.BotHost = &rule
	p.Spec.Env = append(p.Spec.Env, serve.Variable("TELEGRAM_MODE_TOKEN")+"="+token, serve.BotServer+"="+server.String())
	return nil
}
