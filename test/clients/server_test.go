//go:build e2e

package clients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/internal/scriptedmodel"
)

const (
	apiToken = "token-of-the-api"
	mcpToken = "token-of-the-mcp-server"
	patience = 3 * time.Minute
)

const codexConfig = `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, unbounded_connection_retries = false }

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`

// server is a running `agentbox-guest serve` with a home and a repository of its own.
type server struct {
	t          *testing.T
	agent, url string
	env        []string
	model      *model
	repo       gittest.Repo
}

func eachAgent(t *testing.T, test func(*testing.T, *server)) {
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) { test(t, startBoth(t, agent)) })
	}
}

// startBoth serves the API and MCP on one port, each with its token.
func startBoth(t *testing.T, agent string, settings ...string) *server {
	return start(t, agent, append(settings, "CLAUDEBOX_API_MODE=1", "CLAUDEBOX_API_MODE_TOKEN="+apiToken,
		"CLAUDEBOX_MCP_MODE=1", "CLAUDEBOX_MCP_MODE_TOKEN="+mcpToken)...)
}

func start(t *testing.T, agent string, settings ...string) *server {
	s := &server{t: t, agent: agent, model: newModel(t), repo: gittest.New(t)}
	home := t.TempDir()
	assert.NoError(t, os.Mkdir(filepath.Join(home, ".codex"), 0o700))
	assert.NoError(t, os.WriteFile(filepath.Join(home, ".codex", "config.toml"), fmt.Appendf(nil, codexConfig, s.model.url), 0o600))
	s.env = slices.Concat(scriptedmodel.Claude(s.model.url).Env, scriptedmodel.Codex(s.model.url).Env, []string{
		"HOME=" + home, "PATH=" + installed.bin + ":" + os.Getenv("PATH"), "SHELL=/bin/bash", "LANG=C.UTF-8",
		"HTTP_PROXY=" + s.model.url, "HTTPS_PROXY=" + s.model.url, "NO_PROXY=127.0.0.1,localhost",
	})

	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	assert.NoError(t, err)
	logged := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(installed.bin, "agentbox-guest"), "serve", "--bind", "127.0.0.1")
	cmd.Env = slices.Concat(s.env, settings, []string{
		"AGENTBOX_AGENT=" + agent, "CLAUDEBOX_WORKSPACE=" + s.repo.Dir, "CLAUDEBOX_API_MODE_PORT=0", "CLAUDEBOX_MCP_MODE_PORT=0",
		"CLAUDEBOX_GIT_NAME=Agent", "CLAUDEBOX_GIT_EMAIL=agent@test.example", fmt.Sprint("AGENTBOX_RUN_TIMEOUT_SECONDS=", patience.Seconds()),
	})
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	assert.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if !cmd.ProcessState.Success() || t.Failed() {
			t.Errorf("the server ended with %v:\n%s", cmd.ProcessState, logged())
		}
		log.Close()
	})
	address := regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`)
	eventually(t, "the server's start", func() bool { return address.MatchString(logged()) })
	s.url = "http://" + address.FindString(logged())
	return s
}

// shell runs a client beside the Node packages, and returns all that it prints.
func (s *server) shell(script string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-ec", script)
	cmd.Dir, cmd.WaitDelay = installed.node, time.Second
	cmd.Env = slices.Concat(s.env, []string{"URL=" + s.url, "API_TOKEN=" + apiToken, "MCP_TOKEN=" + mcpToken})
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
