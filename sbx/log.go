package sbx

import (
	"context"
	"time"
)

// Connections sums up a sandbox's connections to a host. The guest chose Host.
type Connections struct {
	Host        string // "host:port", or a bare name for a DNS lookup
	Reason      string
	Count       int
	First, Last time.Time
}

type logRow struct {
	Host     string    `json:"host"`
	Reason   string    `json:"reason"`
	LastSeen time.Time `json:"last_seen"`
	// Before 0.48.
	CountSince int       `json:"count_since"`
	Since      time.Time `json:"since"`
	// From 0.48.
	Count     int       `json:"count"`
	FirstSeen time.Time `json:"first_seen"`
}

// Log reads the policy log, which outlives a sandbox under its name.
func (s Sandbox) Log(ctx context.Context) (allowed, blocked []Connections, err error) {
	if err := s.check(); err != nil {
		return nil, nil, err
	}
	log, err := query[struct {
		AllowedBefore []logRow `json:"allowed_hosts"`
		BlockedBefore []logRow `json:"blocked_hosts"`
		Allowed       []logRow `json:"allowed"`
		Blocked       []logRow `json:"blocked"`
	}](ctx, s.client, "policy", "log", s.name)
	return connections(log.AllowedBefore, log.Allowed), connections(log.BlockedBefore, log.Blocked), err
}

func connections(before, after []logRow) (all []Connections) {
	for _, r := range before {
		all = append(all, Connections{r.Host, r.Reason, r.CountSince, r.Since, r.LastSeen})
	}
	for _, r := range after {
		all = append(all, Connections{r.Host, r.Reason, r.Count, r.FirstSeen, r.LastSeen})
	}
	return all
}
