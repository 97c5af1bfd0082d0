package sbxdriver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"agentbox/internal/logins"
	"agentbox/sbx"
)

// passedLogin is a stored login that sbx holds as a secret of one sandbox.
type passedLogin struct {
	Service     string `json:"service"`
	Host        string `json:"host"`
	Variable    string `json:"variable"`
	Placeholder string `json:"placeholder"`
	// Fingerprint tells when to pass it again. It is empty until sbx has taken it.
	Fingerprint string `json:"fingerprint"`
}

func (p passedLogin) secret() sbx.Secret {
	return sbx.Secret{Service: p.Service, Host: p.Host, Variable: p.Variable, Placeholder: p.Placeholder}
}

// placeholders make the agents send the requests to which sbx adds the secret.
func (r record) placeholders() []string {
	var variables []string
	for _, login := range r.Logins {
		if login.Fingerprint != "" {
			variables = append(variables, login.Variable+"="+login.Placeholder)
		}
	}
	slices.Sort(variables)
	return variables
}

func describeLogin(sandbox string, login logins.Login, version sbx.Version) passedLogin {
	passed := passedLogin{Service: "anthropic", Host: "api.anthropic.com", Variable: "ANTHROPIC_API_KEY"}
	switch {
	case login.Agent == logins.Codex:
		passed = passedLogin{Service: "openai", Host: "api.openai.com", Variable: "CODEX_API_KEY"}
	case login.Credential.Kind() == logins.SubscriptionToken:
		passed.Variable = "CLAUDE_CODE_OAUTH_TOKEN"
	}
	passed.Placeholder = fmt.Sprintf("agentbox-placeholder-%s-%s", sandbox, login.Agent)
	// Another version of sbx may store it in another way.
	passed.Fingerprint = fmt.Sprintf("%x", sha256.Sum256([]byte(version.String()+"\n"+login.Credential.Reveal())))
	return passed
}

// ApplyLogins implements driver.Driver. The providers' hosts stay on the
// allowlist, because sbx adds a secret only to a request that it allows.
func (d Driver) ApplyLogins(ctx context.Context, name string) error {
	info, err := d.Client.Sandbox(name).Info(ctx)
	if errors.Is(err, sbx.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.edit(ctx, name, func(r *record) error {
		if r.Logins == nil {
			r.Logins = map[logins.Agent]passedLogin{}
		}
		folder := cmp.Or(info.Workspaces...)
		return errors.Join(d.applyLogin(ctx, name, folder, logins.Claude, r), d.applyLogin(ctx, name, folder, logins.Codex, r))
	})
}

func (d Driver) applyLogin(ctx context.Context, name, folder string, agent logins.Agent, r *record) error {
	login, err := logins.Store{Dir: d.Dirs.Logins()}.Find(agent, folder)
	if errors.Is(err, logins.ErrNoLogin) {
		return d.withdrawLogin(ctx, name, agent, r)
	}
	if err != nil {
		return err
	}
	version, err := d.Client.Version(ctx)
	if err != nil {
		return err
	}
	if login.Credential.Kind() == logins.SubscriptionToken && !version.Traits().SubscriptionTokens {
		return errors.Join(d.withdrawLogin(ctx, name, agent, r), fmt.Errorf("sbx %s takes only API keys, so %s does not get the subscription token\n"+
			"Upgrade sbx to 0.51, or run agentbox logout claude and log in inside the sandbox", version, name))
	}
	wanted := describeLogin(name, login, version)
	if r.Logins[agent] == wanted {
		return nil
	}
	if err = d.Client.Sandbox(name).SetSecret(ctx, wanted.secret(), login.Credential.Reveal()); err != nil {
		wanted.Fingerprint, err = "", fmt.Errorf("give sbx the %s login: %w", agent, err)
	}
	r.Logins[agent] = wanted
	return err
}

func (d Driver) withdrawLogin(ctx context.Context, name string, agent logins.Agent, r *record) error {
	passed, exists := r.Logins[agent]
	if !exists {
		return nil
	}
	if err := d.Client.Sandbox(name).RemoveSecret(ctx, passed.secret()); err != nil && passed.Fingerprint != "" {
		return fmt.Errorf("%s may still spend the %s login: %w\nLook for it with: sbx secret ls", name, agent, err)
	}
	delete(r.Logins, agent)
	return nil
}
