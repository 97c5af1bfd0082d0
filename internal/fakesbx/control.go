package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// faults are the keys of `sbx fake set KEY=VALUE`. An empty value clears one.
var faults = []string{
	"hang", "fail", "ignore", // commands that start with the value hang, fail, or exit with 0 and do nothing
	"signed-out", "offline", "no-kvm",
	"empty-ls",       // ls lists nothing
	"status",         // what ls calls a running sandbox
	"banner",         // an update notice follows JSON
	"no-clone",       // create succeeds with an empty workspace
	"idle-always",    // the sandbox has just idled out before every exec
	"stale-remote",   // the host's remote keeps its old URL
	"start-race",     // the first fetch from the Git port after a start is reset
	"kit",            // the hosts of the shell kit, with commas between
	"no-default-row", // policy ls leaves out default-deny-all
}

func (f *fake) control(args []string) error {
	return choose(args, map[string]handler{
		"set": f.set,
		// template stores the base image under a name.
		"template": func(args []string) error { return f.store(qualify(strings.Join(args, "")), makeBase) },
		// idle lets 30 seconds pass.
		"idle": func([]string) error {
			for _, box := range f.Sandboxes {
				if !box.Detached && !f.inUse(box) {
					if err := f.stop(box); err != nil {
						return err
					}
				}
			}
			return nil
		},
		// calls prints the command lines since it was last called.
		"calls": func([]string) error {
			fmt.Println(strings.Join(f.Calls, "\n"))
			f.Calls = nil
			return nil
		},
		"secrets": func([]string) error { return printJSON(f, f.Secrets) },
		// shutdown ends every process that the fake has left running.
		"shutdown": func([]string) error { return f.stopAll() },
	})
}

func (f *fake) set(args []string) error {
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		switch {
		case key == "version":
			if _, err := fmt.Sscanf(value, "0.%d.%d", &f.Minor, &f.Patch); err != nil {
				return err
			}
		case key == "preset":
			f.Preset, f.Rules = value, nil
		case slices.Contains(faults, key):
			f.Faults[key] = value
		default:
			return fmt.Errorf("no fault is called %q", key)
		}
	}
	return nil
}

func (f *fake) stopAll() error {
	var failures []error
	for _, box := range f.Sandboxes {
		failures = append(failures, f.stop(box))
	}
	return errors.Join(failures...)
}

func (f *fake) version(args []string) error {
	if _, err := parse(newFlags(), args, 0, 0); err != nil {
		return err
	}
	label := "sbx version:"
	if f.from(49) {
		label = "sbx version"
	}
	fmt.Printf("%s v0.%d.%d %s\n", label, f.Minor, f.Patch, strings.Repeat("0a", 20))
	return nil
}

func (f *fake) diagnose(args []string) error {
	flags := newFlags()
	if f.from(48) {
		flags.Bool("json", false, "")
	} else {
		flags.StringP("output", "o", "", "")
	}
	if _, err := parse(flags, args, 0, 0); err != nil {
		return err
	}
	check := func(name, fault, hint string) object {
		if f.on(fault) {
			return object{"name": name, "status": "fail", "message": "not available", "hint": hint}
		}
		return object{"name": name, "status": "pass", "message": "available"}
	}
	err := printJSON(f, object{"checks": []object{check("Authentication", "signed-out", "sbx login"), check("Virtualization", "no-kvm", "enable KVM")}})
	if err == nil && (f.on("signed-out") || f.on("no-kvm")) {
		return exitStatus(1)
	}
	return err
}

func (f *fake) daemon(args []string) error {
	return choose(args, map[string]handler{"restart": func([]string) error {
		f.DaemonAgent = clientAgent()
		return f.stopAll()
	}})
}

// setting returns a setting's value, and whether this version has it.
func (f *fake) setting(key string) (string, bool) {
	known, found := map[string]struct {
		exists   bool
		fallback string
	}{
		"ssh.agentForwardingEnabled": {f.from(42), "true"},
		"ssh.agentSocketPath":        {f.from(42), ""},
		"browser.enabled":            {f.from(50) || f.Minor == 49 && f.Patch > 0, "true"},
		"clipboard.textCopy":         {f.from(51), "false"},
		"clone.legacyTcpRemote":      {f.from(54), "false"},
	}[key]
	return cmp.Or(f.Settings[key], known.fallback), found && known.exists
}

func (f *fake) settings(args []string) error {
	flags := newFlags()
	flags.Bool("json", false, "")
	rest, err := parse(flags, args, 2, 3)
	if err != nil {
		return err
	}
	value, known := f.setting(rest[1])
	switch {
	case !known:
		return fmt.Errorf("unknown setting %q", rest[1])
	case rest[0] == "set":
		f.Settings[rest[1]] = rest[2]
		return nil
	}
	return printJSON(f, object{"key": rest[1], "value": value == "true", "type": "bool"})
}
