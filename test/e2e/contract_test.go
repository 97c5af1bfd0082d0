//go:build e2e && !sbx

package e2e

import (
	"os"
	"testing"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/driver/drivertest"
	"agentbox/internal/qemu"
	"agentbox/internal/template"
)

func TestTheDriverContract(t *testing.T) {
	folders := dirs.Dirs{Data: workspace("data", "agentbox"), State: workspace("state", "agentbox"), Cache: t.TempDir()}
	settings, err := config.Load(workspace("no-config"), os.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	name, err := template.Normalize(templateName)
	if err != nil {
		t.Fatal(err)
	}
	drivertest.Run(t, qemu.Driver{
		Dirs: folders, Config: settings, Self: workspace("bin", "agentbox"), GuestBinary: workspace("bin", "agentbox-guest"),
	}, name)
}
