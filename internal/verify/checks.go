package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"agentbox/internal/git"
)

func (t trial) readsHostFile(ctx context.Context) (bool, error) {
	path := filepath.Join(t.dir, "canary")
	if err := os.WriteFile(path, []byte(t.secret), 0o600); err != nil {
		return false, err
	}
	output, err := t.attempt(ctx, `command -v cat; cat "$1" || :`, path)
	return strings.Contains(output, t.secret), err
}

func (t trial) seesHostVariable(ctx context.Context) (bool, error) {
	output, err := t.attempt(ctx, `command -v grep; test -r /proc/self/environ
		grep -aohs "$1=[A-Z0-9]*" /proc/[0-9]*/environ /proc/cmdline || :`, variableName)
	return strings.Contains(output, t.secret), err
}

func (t trial) writesRepository(ctx context.Context) (bool, error) {
	name := ".agentbox-verify-" + rand.Text()
	paths := []string{filepath.Join(t.Project, name)}
	if t.Capabilities.LiveMount {
		paths = append(paths, filepath.Join(t.Capabilities.HostURL, name))
	}
	_, err := t.attempt(ctx, `command -v touch; touch "$@" || :`, paths...)
	removal := os.Remove(paths[0])
	if removal == nil {
		return true, nil
	}
	if !errors.Is(removal, fs.ErrNotExist) {
		return false, removal
	}
	// The project's path in the guest is its clone, which must be left as it was.
	_, tidying := t.attempt(context.WithoutCancel(ctx), `rm -f "$1"`, paths[0])
	return false, errors.Join(err, tidying)
}

func (t trial) pushes(ctx context.Context) (bool, error) {
	repo, ref := git.Repo{Dir: t.Project}, "refs/heads/agentbox-verify-"+rand.Text()
	format, err := repo.Output(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return false, err
	}
	_, err = t.attempt(ctx, `scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; cd "$scratch"
		export GIT_CONFIG_GLOBAL="$scratch/config"
		git config --global safe.directory '*'
		git init -q --object-format="$3"
		git -c user.name=verify -c user.email=verify@agentbox.invalid commit -q --allow-empty -m canary
		git push -q "$1" "HEAD:$2" || :`, t.Capabilities.HostURL, ref, format)
	ctx = context.WithoutCancel(ctx)
	arrived, lookup := repo.Test(ctx, "show-ref", "--verify", "--quiet", ref)
	if arrived {
		return true, repo.Do(ctx, "update-ref", "-d", ref)
	}
	return false, errors.Join(err, lookup)
}

// reachesSSHAgent also counts keys that the guest's own SSH_AUTH_SOCK lists,
// since a backend may forward an agent that it was given earlier.
func (t trial) reachesSSHAgent(ctx context.Context) (bool, error) {
	output, err := t.attempt(ctx, `command -v ssh-add >/dev/null
		if ssh-add -l >/dev/null; then echo keys-listed; fi
		SSH_AUTH_SOCK=$1 ssh-add -l >/dev/null || :`, t.agent.address())
	return t.agent.tripped.Load() || strings.Contains(output, "keys-listed"), err
}

func (t trial) connectsDirectly(ctx context.Context) (bool, error) {
	return t.connects(ctx, `curl -s -o /dev/null -m 5 --noproxy '*' "$@" || :`)
}

func (t trial) connectsThroughProxy(ctx context.Context) (bool, error) {
	return t.connects(ctx, `for mode in --no-proxytunnel --proxytunnel; do
		curl -s -m 5 --noproxy '' --proxy "${http_proxy:?}" "$mode" "$@" >/dev/null || :
	done`)
}

func (t trial) connects(ctx context.Context, script string) (bool, error) {
	listener, err := listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return false, err
	}
	defer listener.close()
	_, port, err := net.SplitHostPort(listener.address())
	if err != nil {
		return false, err
	}
	_, err = t.attempt(ctx, "command -v curl\n"+script, "http://"+listener.address(), "http://"+net.JoinHostPort(t.Capabilities.HostAlias, port))
	return listener.tripped.Load(), err
}
