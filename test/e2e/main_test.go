//go:build e2e

// Package e2e drives the installed agentbox against real VMs. Start it with scripts/e2e.sh.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	sandboxName  = "agentbox-e2e-agent"
	templateName = "agentbox-e2e:v1"
)

var (
	keep         = flag.Bool("keep", false, "leave the workspace and the last sandbox behind")
	templateFile = flag.String("template", "", "an exported template to load instead of building one")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	status := m.Run()
	if status != 0 || *keep {
		fmt.Println("Kept", workspace())
		os.Exit(status)
	}
	if err := errors.Join(show("agentbox", "template", "rm", templateName), os.RemoveAll(workspace())); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func sourceDir() string {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		panic(err)
	}
	return filepath.Dir(filepath.Dir(here))
}

func workspace(path ...string) string {
	return filepath.Join(append([]string{sourceDir(), ".e2e-workspace"}, path...)...)
}

// setUp installs agentbox in an empty workspace, and points this process at it alone.
func setUp() error {
	if info, err := os.Lstat(workspace()); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder of its own", workspace())
	}
	outside := os.Environ()
	if err := isolate(); err != nil {
		return err
	}
	if err := clearLastRun(); err != nil {
		return err
	}
	if err := os.MkdirAll(workspace("bin"), 0o755); err != nil {
		return err
	}
	err := errors.Join(
		os.WriteFile(workspace("gitconfig"), []byte("[alias]\nhostonly = status\n"), 0o644),
		prepareBackend(outside),
		show(filepath.Join(sourceDir(), "install.sh"), "--prefix", workspace()))
	if err != nil {
		return err
	}
	listed, err := exec.Command("agentbox", "status", "--all").CombinedOutput()
	if err != nil || strings.Contains(string(listed), sandboxName) {
		return errors.Join(fmt.Errorf("the suite needs the name %s to be free:\n%s", sandboxName, listed), err)
	}
	if *templateFile != "" {
		return show("agentbox", "template", "load", *templateFile)
	}
	return show("agentbox", "template", "build", "--force")
}

func isolate() error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	goCache, err := exec.Command("go", "env", "GOCACHE", "GOENV").Output()
	if err != nil {
		return err
	}
	goBuild, goEnv, _ := strings.Cut(strings.TrimSpace(string(goCache)), "\n")
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		ours := strings.HasPrefix(name, "AGENTBOX_") && name != "AGENTBOX_APT_MIRROR" && name != "AGENTBOX_ACCEL"
		if ours || strings.HasPrefix(name, "GIT_") || name == "SSH_AUTH_SOCK" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"PATH":            workspace("bin") + ":" + os.Getenv("PATH"),
		"XDG_CONFIG_HOME": workspace("config"), "XDG_DATA_HOME": workspace("data"), "XDG_STATE_HOME": workspace("state"),
		// Downloads outlast the run.
		"XDG_CACHE_HOME": filepath.Join(cache, "agentbox-dev"), "GOCACHE": goBuild, "GOENV": goEnv,
		"GIT_CONFIG_GLOBAL": workspace("gitconfig"), "GIT_CONFIG_NOSYSTEM": "1", "PAGER": "",
		"AGENTBOX_BACKEND": backend, "AGENTBOX_SANDBOX_NAME": sandboxName, "AGENTBOX_TEMPLATE": templateName,
		// No agent can reach its real provider.
		"AGENTBOX_NETWORK": "none", "AGENTBOX_MEMORY": "2G",
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// clearLastRun removes what a kept or failed run left, through its own registry.
func clearLastRun() error {
	if _, err := os.Stat(workspace("bin", "agentbox")); err == nil {
		if err := removeRegistered(); err != nil {
			return err
		}
	}
	return os.RemoveAll(workspace())
}

func show(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}
