package folder

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/driver"
)

func TestVersion1RecordOpens(t *testing.T) {
	f := Folder(t.TempDir())
	text := `{"version":1,"project":"/a","workspace":"/b","template":"abc","cpus":2,"memory":1024,"disk":2048,"ports":[{"host_port":1,"guest_port":2}]}`
	if err := os.WriteFile(f.path("machine.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := f.Read()
	want := Record{Version: 1, Project: "/a", Workspace: "/b", Template: "abc", CPUs: 2, Memory: 1024, Disk: 2048, Ports: []driver.Port{{Host: 1, Guest: 2}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestTheSocketWorksInAFolderOfAnyLength(t *testing.T) {
	f := Folder(filepath.Join(t.TempDir(), strings.Repeat("long", 50)))
	if err := os.Mkdir(string(f), 0o700); err != nil {
		t.Fatal(err)
	}
	for range 2 { // The second meets the first's file.
		listener, err := f.Listen()
		if err != nil {
			t.Fatal(err)
		}
		conn, err := f.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = conn.Close(), listener.Close()
	}
}

func TestALeftLockFileIsNoSupervisor(t *testing.T) {
	f := Folder(t.TempDir())
	claim, err := f.Claim()
	if err != nil {
		t.Fatal(err)
	}
	_ = claim.Close()
	// If the last holder were signalled, this test would die.
	if supervised, err := f.Supervised(); supervised || errors.Join(err, f.Signal(syscall.SIGKILL)) != nil {
		t.Errorf("supervised: %v, %v", supervised, err)
	}
}

func TestADiskHasOneHolder(t *testing.T) {
	f := Folder(t.TempDir())
	held, err := f.HoldDisk(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.HoldDisk(impatient); !errors.Is(err, context.Canceled) {
		t.Errorf("a second holder: %v", err)
	}
	_ = held.Close()
	if held, err = f.HoldDisk(impatient); err != nil {
		t.Fatal(err)
	}
	_ = held.Close()
}
