package sbxdriver_test

import (
	"log"
	"os"
	"testing"

	"agentbox/internal/dirs"
	"agentbox/internal/driver/drivertest"
	"agentbox/internal/fakesbx/sbxtest"
	"agentbox/internal/gittest"
	"agentbox/internal/sbxdriver"
	"agentbox/sbx"
)

// built holds the fake sbx.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = sbxtest.Build(); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(built)
	gittest.Main(m)
}

func TestContract(t *testing.T) {
	for _, version := range sbxtest.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			fake := sbxtest.Install(t, built, version)
			fake.Set("banner=on")
			folders := dirs.Dirs{Config: t.TempDir(), Data: t.TempDir(), State: t.TempDir(), Cache: t.TempDir()}
			drivertest.Run(t, sbxdriver.Driver{Client: &sbx.Client{Program: fake.Program}, Dirs: folders, Notes: t.Output()}, sbxtest.Template)
		})
	}
}
