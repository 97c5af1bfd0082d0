// Command agentbox-guest is agentbox's part inside a sandbox: its first
// process, the host's helper, and the commands that a user types there.
package main

import (
	"context"
	"os"
	"syscall"

	"agentbox/internal/guestconf"
	"agentbox/internal/guestinit"
	"agentbox/internal/guesttool"
)

func main() {
	if os.Getpid() == 1 {
		guestinit.Main()
		return
	}
	tool := guesttool.Tool{
		SettingsFile: guestconf.SettingsFile,
		BriefingFile: guestconf.BriefingFile,
		Stdout:       os.Stdout,
		Stderr:       os.Stderr,
		Exec:         syscall.Exec,
	}
	os.Exit(tool.Main(context.Background(), os.Args))
}
