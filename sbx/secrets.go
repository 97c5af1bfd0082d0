package sbx

import (
	"context"
	"errors"
	"strings"
)

// Secret names a credential that sbx's proxy adds to a sandbox's requests.
type Secret struct {
	// Service is sbx's name for the provider, and Host the provider's API.
	Service, Host string
	// Variable holds Placeholder in the guest.
	Variable, Placeholder string
}

// SetSecret stores a value for this sandbox only, in place of any earlier one.
func (s Sandbox) SetSecret(ctx context.Context, secret Secret, value string) error {
	// Over an earlier value, set exits with 0 and stores nothing. There may be none to remove.
	if err := s.RemoveSecret(ctx, secret); err != nil && !errors.Is(err, errRefused) {
		return err
	}
	version, err := s.client.Version(ctx)
	if err != nil {
		return err
	}
	args := []string{"secret", "set", secret.Service, "--sandbox", s.name}
	if version.from(51, 0) {
		// The shell kit no longer declares the providers.
		args = []string{
			"secret", "set-custom", "--sandbox", s.name, "--host", secret.Host,
			"--env", secret.Variable, "--placeholder", secret.Placeholder, "--value-stdin",
		}
	}
	_, err = s.client.capture(ctx, call{args: args, stdin: strings.NewReader(value)})
	if err != nil && strings.Contains(err.Error(), value) {
		return errors.New(strings.ReplaceAll(err.Error(), value, "(the secret)"))
	}
	return err
}

// RemoveSecret deletes what SetSecret stored.
func (s Sandbox) RemoveSecret(ctx context.Context, secret Secret) error {
	version, err := s.client.Version(ctx)
	if err != nil {
		return err
	}
	if version.from(51, 0) {
		return s.do(ctx, "secret", "rm", "--placeholder", secret.Placeholder, "--sandbox", s.name, "--force")
	}
	return s.do(ctx, "secret", "rm", secret.Service, "--sandbox", s.name, "--force")
}

// Secrets names the stored credentials, global ones included, that sbx's proxy
// would add to this sandbox's requests.
func (s Sandbox) Secrets(ctx context.Context) ([]string, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	// `secret ls` has no JSON before 0.42, and its rows are not documented after.
	found, err := query[struct {
		Secrets []struct {
			Name string `json:"name"`
		} `json:"secrets"`
	}](ctx, s.client, "inspect", s.name)
	names := make([]string, len(found.Secrets))
	for i, secret := range found.Secrets {
		names[i] = secret.Name
	}
	return names, err
}
