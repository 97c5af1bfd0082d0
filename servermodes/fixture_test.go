package servermodes_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentbox/internal/gittest"
	"agentbox/internal/standin"
	"agentbox/servermodes"
)

func TestMain(m *testing.M) {
	standin.Main()
	gittest.Main(m)
}

// newEngine fills in what config lacks, and stops the engine with the test.
func newEngine(t *testing.T, agent *standin.Agent, config servermodes.Config) *servermodes.Engine {
	t.Helper()
	if config.Root == "" {
		config.Root = t.TempDir()
	}
	if config.StateDir == "" {
		config.StateDir = t.TempDir()
	}
	if agent != nil {
		config.Commands, config.Env = agent.Commands(), agent.Env()
	}
	engine, err := servermodes.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Shutdown(t.Context()) })
	return engine
}

func mustRun(t *testing.T, engine *servermodes.Engine, request servermodes.Request) servermodes.Result {
	t.Helper()
	result, err := engine.Run(t.Context(), request)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Stderr)
	}
	return result
}

func mustStart(t *testing.T, engine *servermodes.Engine, request servermodes.Request) *servermodes.Run {
	t.Helper()
	run, err := engine.Start(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func wantKind(t *testing.T, err error, kind servermodes.Kind) {
	t.Helper()
	if err == nil || servermodes.KindOf(err) != kind {
		t.Fatalf("got %v (kind %d), want kind %d", err, servermodes.KindOf(err), kind)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !holds() {
		if ctx.Err() != nil {
			t.Fatalf("never happened: %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
