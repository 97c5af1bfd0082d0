package supervisor

import (
	"agentbox/allowlist"
	"agentbox/internal/config"
	"agentbox/internal/logins"
	"agentbox/internal/qemu/folder"
)

// Options is what a supervisor is started with.
type Options struct {
	Folder           folder.Folder `json:"folder"`
	Templates        string        `json:"templates"`
	Snapshots        string        `json:"snapshots"`
	Logins           string        `json:"logins"`
	GuestBinary      string        `json:"guest_binary"`
	Accel            config.Accel  `json:"accel"`
	AnthropicBaseURL string        `json:"anthropic_base_url"`
	OpenAIBaseURL    string        `json:"openai_base_url"`
}

// findLogin reads the record anew because the project may have moved. A builder gets no login.
func (o Options) findLogin(agent logins.Agent) (logins.Login, error) {
	record, err := o.Folder.Read()
	if err != nil {
		return logins.Login{}, err
	}
	if record.Project == "" {
		return logins.Login{}, logins.ErrNoLogin
	}
	return logins.Store{Dir: o.Logins}.Find(agent, record.Project)
}

// Withheld returns the default hosts that the machine's logins have made needless.
func (o Options) Withheld() []allowlist.Rule {
	record, err := o.Folder.Read()
	if err == nil && record.Project == "" {
		return nil
	}
	return logins.Store{Dir: o.Logins}.Withheld(record.Project)
}
