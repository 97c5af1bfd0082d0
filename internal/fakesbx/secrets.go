package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// secret is global if Sandbox is empty. Name is a service, or a custom secret's placeholder.
type secret struct{ Sandbox, Name, Host, Value string }

func (f *fake) secret(args []string) error {
	var s secret
	flags := newFlags()
	flags.StringVar(&s.Sandbox, "sandbox", "", "")
	flags.StringVar(&s.Host, "host", "", "")
	flags.StringVar(&s.Name, "placeholder", "", "")
	flags.String("env", "", "")
	flags.BoolP("force", "f", false, "")
	if f.from(51) {
		flags.Bool("value-stdin", false, "")
	}
	rest, err := parse(flags, args, 1, 2)
	if err != nil {
		return err
	}
	s.Name = cmp.Or(s.Name, rest[1])
	i := slices.IndexFunc(f.Secrets, func(other secret) bool { return other.Sandbox == s.Sandbox && other.Name == s.Name })
	set := func([]string) error {
		value, err := io.ReadAll(os.Stdin)
		// Over an existing secret, it stores nothing and still succeeds.
		if s.Value = strings.TrimSpace(string(value)); i < 0 {
			f.Secrets = append(f.Secrets, s)
		}
		return err
	}
	return choose(rest, map[string]handler{"set": set, "set-custom": set, "rm": func([]string) error {
		if i < 0 {
			return errors.New("no such secret")
		}
		if agreed, err := confirm(flags.Changed("force"), "Delete the secret?"); !agreed {
			return err
		}
		f.Secrets = slices.Delete(f.Secrets, i, i+1)
		return nil
	}})
}

// inject returns the key that a request leaves the proxy with.
func (f *fake) inject(name, host, key string) string {
	for _, s := range f.Secrets {
		// From 0.51 the shell kit declares no service.
		service := s.Host == "" && host == "api."+s.Name+".com" && !f.from(51)
		if (s.Sandbox == "" || s.Sandbox == name) && (service || s.Host == host && s.Name == key) {
			return s.Value
		}
	}
	return key
}
