package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// rule is global if Sandbox is empty.
type rule struct {
	ID, Sandbox, Decision, Resource string
	Kit                             bool
}

type logRow struct {
	Sandbox, Host, Reason string
	Count                 int
	First, Last           time.Time
}

func (f *fake) requirePolicy() error {
	if f.Preset == "" {
		return errors.New("global network policy has not been initialized")
	}
	return nil
}

func (f *fake) policy(args []string) error {
	if len(args) == 2 && args[0] == "init" {
		return f.initPolicy(args[1])
	}
	if err := f.requirePolicy(); err != nil {
		return err
	}
	return choose(args, map[string]handler{
		"allow": func(args []string) error { return f.addRules("allow", args) },
		"deny":  func(args []string) error { return f.addRules("deny", args) },
		"rm":    f.removeRule, "ls": f.listRules, "check": f.check, "log": f.printLog,
	})
}

func (f *fake) initPolicy(preset string) error {
	if f.Preset != "" {
		return errors.New("global network policy is already initialized")
	}
	f.Preset = preset
	switch preset {
	case "allow-all":
		f.Rules = []rule{{ID: "default-allow-all", Decision: "allow", Resource: "**"}}
	case "balanced":
		f.Rules = []rule{{ID: "default-package-managers", Decision: "allow", Resource: "**.packages.example:443"}}
	}
	return nil
}

func (f *fake) addKitRule(name string) {
	hosts := f.Faults["kit"]
	if hosts == "" && !f.from(42) {
		hosts = "openrouter.ai"
	}
	for host := range strings.FieldsFuncSeq(hosts, func(r rune) bool { return r == ',' }) {
		f.Rules = append(f.Rules, rule{ID: "kit:" + name, Sandbox: name, Decision: "allow", Resource: host, Kit: true})
	}
}

// checkScope lets an empty --sandbox mean every sandbox, before 0.51.
func (f *fake) checkScope(given bool, name string) error {
	if given && name == "" && f.from(51) {
		return errors.New("--sandbox must not be empty")
	}
	if name == "" {
		return nil
	}
	_, err := f.find(name)
	return err
}

func (f *fake) addRules(decision string, args []string) error {
	flags := newFlags()
	name := flags.String("sandbox", "", "")
	rest, err := parse(flags, args, 2, 2)
	if err := cmp.Or(err, f.checkScope(flags.Changed("sandbox"), *name)); err != nil {
		return err
	}
	for resource := range strings.SplitSeq(rest[1], ",") {
		i := f.editable(*name, resource)
		switch {
		case resource == "*" && f.from(45):
			return errors.New(`invalid pattern "*"`)
		case i < 0:
			added := rule{ID: fmt.Sprint(time.Now().UnixNano()), Sandbox: *name, Decision: decision, Resource: resource}
			f.Rules = append(f.Rules, added)
			fmt.Printf("Added rule %s to policy local\n", added.ID)
		case f.Rules[i].Decision == decision:
			fmt.Printf("Already covered: %s\n", resource)
		default:
			return fmt.Errorf("%s: %q conflicts with existing %s rule %q", decision, resource, f.Rules[i].Decision, f.Rules[i].ID)
		}
	}
	return nil
}

func (f *fake) editable(name, resource string) int {
	return slices.IndexFunc(f.Rules, func(r rule) bool { return r.Sandbox == name && r.Resource == resource && !r.Kit })
}

func (f *fake) removeRule(args []string) error {
	flags := newFlags()
	name, resource, force := flags.String("sandbox", "", ""), flags.String("resource", "", ""), f.forceFlag(flags)
	_, err := parse(flags, args, 1, 1)
	if err := cmp.Or(err, f.checkScope(flags.Changed("sandbox"), *name)); err != nil {
		return err
	}
	i := f.editable(*name, *resource)
	if i < 0 {
		return errors.New("rule not found")
	}
	if agreed, err := confirm(*force, "Remove the rule?"); !agreed {
		return cmp.Or(err, errors.New("cancelled"))
	}
	f.Rules = slices.Delete(f.Rules, i, i+1)
	return nil
}

func (f *fake) listRules(args []string) error {
	rest, err := parseJSON(newFlags(), args, 0, 1)
	if err == nil && f.from(48) {
		err = f.checkScope(false, rest[0])
	}
	if err != nil {
		return err
	}
	rows := []object{{
		"id": "default-fs-read-allow-all", "scope": "global", "applies_to": "all",
		"resource_type": "filesystem:read", "decision": "allow", "resources": []string{"**"},
	}}
	rules := f.Rules
	if !f.on("no-default-row") {
		rules = append([]rule{{ID: "default-deny-all", Decision: "deny", Resource: "**"}}, rules...)
	}
	for _, r := range rules {
		row := object{
			"id": r.ID, "name": r.ID, "scope": "global", "applies_to": "all", "resource_type": "network", "decision": r.Decision,
			"resources": []string{r.Resource}, "origin": "local", "layer": "local", "status": "active", "editable": !r.Kit && r.ID != "default-deny-all",
		}
		if r.Sandbox != "" {
			row["scope"], row["applies_to"], row["sandbox_id"], row["origin"] = "sandbox:"+r.Sandbox, "sandbox:"+r.Sandbox, r.Sandbox, "scoped"
		}
		if r.Sandbox == "" || rest[0] == "" || r.Sandbox == rest[0] {
			rows = append(rows, row)
		}
	}
	return printJSON(f, object{"rules": rows})
}

func splitTarget(target, defaultPort string) (host, port string) {
	if host, port, err := net.SplitHostPort(target); err == nil {
		return host, port
	}
	return strings.Trim(target, "[]"), defaultPort
}

// matches is written apart from agentbox's own matcher, so that tests compare the two.
func (r rule) matches(host, port string) bool {
	if network, err := netip.ParsePrefix(r.Resource); err == nil {
		address, err := netip.ParseAddr(host)
		return err == nil && network.Contains(address)
	}
	pattern, wantedPort := splitTarget(r.Resource, port)
	pattern = strings.NewReplacer(`\*\*`, `.+`, `\*`, `[^.]+`).Replace(regexp.QuoteMeta(pattern))
	return wantedPort == port && regexp.MustCompile(`(?i)^`+pattern+`$`).MatchString(host)
}

func (f *fake) judge(name, host, port string) (allowed bool, reason string) {
	for _, r := range f.Rules {
		if r.Sandbox != "" && r.Sandbox != name || !r.matches(host, port) {
			continue
		}
		if r.Decision == "deny" {
			return false, "Denied by local rule"
		}
		allowed = true
	}
	return allowed, "No matching allow rule (default deny)"
}

func (f *fake) check(args []string) error {
	flags := newFlags()
	name := flags.String("sandbox", "", "")
	rest, err := parseJSON(flags, args, 2, 2)
	if err := cmp.Or(err, f.checkScope(flags.Changed("sandbox"), *name)); err != nil {
		return err
	}
	host, port := splitTarget(rest[1], "443")
	allowed, reason := f.judge(*name, host, port)
	if allowed {
		return printJSON(f, object{"allowed": true, "target": rest[1]})
	}
	return cmp.Or[error](printJSON(f, object{"allowed": false, "target": rest[1], "reason": reason}), exitStatus(1))
}

// logConnection takes one with no reason for allowed.
func (f *fake) logConnection(name, host, reason string) {
	i := slices.IndexFunc(f.Log, func(row logRow) bool {
		return row.Sandbox == name && row.Host == host && (row.Reason == "") == (reason == "")
	})
	if i < 0 {
		i, f.Log = len(f.Log), append(f.Log, logRow{Sandbox: name, Host: host, First: time.Now()})
	}
	f.Log[i].Count++
	f.Log[i].Last, f.Log[i].Reason = time.Now(), reason
}

func (f *fake) printLog(args []string) error {
	rest, err := parseJSON(newFlags(), args, 0, 1)
	if err != nil {
		return err
	}
	allowed, rows := []object{}, []object{}
	for _, r := range f.Log {
		row := object{"host": r.Host, "proxy_type": "forward", "reason": r.Reason, "last_seen": r.Last}
		if f.from(48) {
			row["sandbox_id"], row["count"], row["first_seen"] = r.Sandbox, r.Count, r.First
		} else {
			row["vm_name"], row["count_since"], row["since"] = r.Sandbox, r.Count, r.First
		}
		switch {
		case rest[0] != "" && rest[0] != r.Sandbox:
		case r.Reason == "":
			allowed = append(allowed, row)
		default:
			rows = append(rows, row)
		}
	}
	if f.from(48) {
		return printJSON(f, object{"updated_at": time.Now(), "allowed": allowed, "blocked": rows})
	}
	return printJSON(f, object{"allowed_hosts": allowed, "blocked_hosts": rows})
}
