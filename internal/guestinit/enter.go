package guestinit

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/gitlayout"
	"agentbox/internal/guestconf"
	"agentbox/internal/guestenv"
	"agentbox/internal/remoteexec"
	"agentbox/internal/statefile"
)

// enterDirectly spares a command the start of `agentbox-guest enter`, which under
// emulation takes longer than all the rest. It makes the same check of the clone,
// and leaves whatever needs mending or a message to that program.
func enterDirectly(asked remoteexec.Program) remoteexec.Program {
	enter := []string{guestconf.Binary, "enter", "--"}
	if len(asked.Args) <= len(enter) || !slices.Equal(asked.Args[:len(enter)], enter) {
		return asked
	}
	settings, err := statefile.Read[guestconf.Settings](guestconf.SettingsFile, guestconf.SettingsVersion)
	if err != nil || !gitlayout.Holds(settings.Workspace, settings.HostURL) {
		return asked
	}
	args := asked.Args[len(enter):]
	program := args[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(settings.Workspace, program)
	}
	variables, err := guestenv.Load(guestenv.PathIn(agentHome))
	if _, missing := exec.LookPath(program); err != nil || missing != nil {
		return asked
	}
	return remoteexec.Program{Args: args, Dir: settings.Workspace, Env: slices.Concat(asked.Env, []string{"PWD=" + settings.Workspace}, settings.TrustEnv(), variables.Environ())}
}
