package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"agentbox/internal/hostmcp/workspace"
)

func TestACommandStaysOneUntouchedWord(t *testing.T) {
	const command = "echo \"$HOME\" `id` '{{image}}' \\\n\\"
	for want, w := range map[string]workspace.Workspace{
		"/bin/sh|-c|": {},
		`--mount=type=bind,"source=/a b,c",target=/workspace|--workdir=/workspace|--user=1000:1000|--network=net|node:22|/bin/sh|-c|`: {Image: "node:22", Network: "net"},
		"-i|--user=1000:1000|--workdir=/app|db|/bin/sh|-c|":                                                                           {Image: "unused", Container: "db", ContainerPath: "/app"},
		"-v|/a b,c:/workspace|--memory=512m|alpine|sh|-c|":                                                                            {Image: "alpine", RunTemplate: `docker run -v "{{path}}:{{containerPath}}" --memory=512m {{image}} sh -c "{{command}}"`},
		"-u|1000|db|sh|-c|": {Container: "db", ExecTemplate: `podman exec -u {{uid}} {{containerName}} sh -c {{command}}`},
	} {
		argv, err := w.Argv("/a b,c", command, "tag", workspace.Author{Name: "A", Email: "a@mail.example"})
		if got := strings.Join(argv, "|"); err != nil || !strings.HasSuffix(got, want+command) {
			t.Errorf("got %q, %v; want it to end in %q and the command", got, err, want)
		}
	}
}

func TestSettingsThatCannotWork(t *testing.T) {
	for cause, w := range map[string]workspace.Workspace{
		"copy mode":         {Container: "db", Copy: true},
		"cannot name a Doc": {Image: "--privileged"},
		"no shell reads":    {Image: "a", RunTemplate: `docker run -v "$HOME:/h" a sh -c "{{command}}"`},
		"no {{command}}":    {Image: "a", RunTemplate: "docker run a"},
		"cannot be split":   {Image: "a", RunTemplate: `docker run "a`},
		"absolute path":     {ContainerPath: "app"},
	} {
		w.Name, w.Path = "shop", "/shop"
		if err := w.Check(); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
