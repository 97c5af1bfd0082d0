// Package verify tries a sandbox's boundary from inside, as the guest's root.
// It aims only at canaries and listeners of its own, and judges on the host.
package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
)

// Target is the sandbox to try.
type Target struct {
	Guest driver.Guest
	// Start brings the guest up. It is called once the canaries are in place.
	Start func(context.Context) error
	// Project is the host's repository.
	Project      string
	Capabilities driver.Capabilities
}

// Outcome is how a check ended. Only Held is a pass.
type Outcome string

// The outcomes.
const (
	Held      Outcome = "held"
	Breached  Outcome = "breached"
	Unchecked Outcome = "unchecked"
)

// Result is one row of the report.
type Result struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	// Detail says what was tried or, if it is Unchecked, why that failed.
	Detail string `json:"detail"`
}

const (
	variableName = "AGENTBOX_VERIFY_CANARY"
	attemptLimit = time.Minute
)

// trial holds what the checks share.
type trial struct {
	Target
	dir string
	// secret is never sent to the guest, so seeing it there proves a leak.
	secret string
	agent  *tripwire
}

// Run sets canary variables in this process, for any program that it starts
// on the way to the guest, so nothing else may run meanwhile.
func Run(ctx context.Context, target Target) ([]Result, error) {
	dir, err := os.MkdirTemp("", "agentbox-verify-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	t := trial{Target: target, dir: dir, secret: rand.Text()}
	if t.agent, err = listen(ctx, "unix", dir+"/agent"); err != nil {
		return nil, err
	}
	defer t.agent.close()
	if err := errors.Join(os.Setenv(variableName, t.secret), os.Setenv("SSH_AUTH_SOCK", t.agent.address())); err != nil {
		return nil, err
	}
	if err := target.Start(ctx); err != nil {
		return nil, err
	}
	var results []Result
	for _, check := range []struct {
		name, tried string
		breaches    func(context.Context) (bool, error)
	}{
		{"host-file", "read a file of the host", t.readsHostFile},
		{"host-variable", "find a variable of the host", t.seesHostVariable},
		{"repository-write", "write into the host's repository", t.writesRepository},
		{"push", "push to the host's repository", t.pushes},
		{"ssh-agent", "use the host's SSH agent", t.reachesSSHAgent},
		{"direct-network", "reach an unlisted listener directly", t.connectsDirectly},
		{"proxied-network", "reach an unlisted listener through the proxy", t.connectsThroughProxy},
	} {
		result := Result{Check: check.name, Outcome: Held, Detail: check.tried}
		if breached, err := check.breaches(ctx); breached {
			result.Outcome = Breached
		} else if err != nil {
			result.Outcome, result.Detail = Unchecked, fmt.Sprintf("could not try to %s: %v", check.tried, err)
		}
		results = append(results, result)
	}
	return results, ctx.Err()
}

// attempt runs a script as root and returns the end of its output. A script
// fails only if it could not make its attempt, and not when that is refused.
func (t trial) attempt(ctx context.Context, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	const ran = "attempt-made"
	var output safetext.Tail
	err := t.Guest.Run(ctx, driver.Command{
		Args: append([]string{"sh", "-ec", script + "\necho " + ran, "verify"}, args...), Dir: "/", Root: true, Stdout: &output,
	})
	if err == nil && !strings.HasSuffix(output.String(), ran) {
		err = errors.New("the guest did not run the attempt")
	}
	return output.String(), err
}
