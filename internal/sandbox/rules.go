package sandbox

import (
	"context"
	"slices"

	"agentbox/allowlist"
	"agentbox/internal/driver"
	"agentbox/internal/statefile"
	"agentbox/registry"
)

// Allow adds a rule of the user's own, which no server's end or list of hosts then takes back.
func (s Sandbox) Allow(ctx context.Context, rule allowlist.Rule, private bool) error {
	if err := s.Driver.Allow(ctx, s.Name, rule, private); err != nil {
		return err
	}
	server, serverErr := s.readServing()
	approved, approvalErr := s.readApproval()
	if server.Rule == rule.String() {
		server.Rule = ""
		serverErr = statefile.Write(s.servingFile(), server)
	}
	if i := slices.Index(approved.Added, rule); i >= 0 {
		approved.Added = slices.Delete(approved.Added, i, i+1)
		approvalErr = statefile.Write(s.approvalFile(), approved)
	}
	return collect(serverErr, approvalErr)
}

// Revoke removes a rule from the sandbox, and at once from its project's throwaways.
func (s Sandbox) Revoke(ctx context.Context, rule allowlist.Rule) (driver.Revocation, error) {
	result, failure := s.Driver.Revoke(ctx, s.Name, rule)
	records, _ := s.manager.registry().List() // One that cannot be read fails its throwaway's next call.
	for _, record := range records {
		if record.Kind != registry.Throwaway || record.Project != s.Project || !record.Ready || s.Kind != registry.Project {
			continue
		}
		throwaway, err := s.manager.sandbox(record)
		if err == nil {
			_, err = throwaway.Driver.Revoke(ctx, record.Name, rule)
		}
		failure = collect(failure, err)
	}
	return result, failure
}

func hasRule(rules []driver.Rule, wanted allowlist.Rule) bool {
	return slices.ContainsFunc(rules, func(r driver.Rule) bool { return r.Decision == driver.Allow && r.Pattern == wanted.String() })
}
