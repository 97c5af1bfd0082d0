package statefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type note struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

func TestRoundTripIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "note.json")
	if _, err := Read[note](path, 1); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("missing file: %v", err)
	}
	want := note{1, "kept"}
	if err := Write(path, want); err != nil {
		t.Fatal(err)
	}
	if got, err := Read[note](path, 1); got != want || err != nil {
		t.Errorf("Read = %v, %v", got, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("Stat = %v, %v", info, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":2,"text":[]}`: "install a newer agentbox",
		`{"text":"a"}`:            "no format version",
		`{"version":1,"te`:        "damaged",
		`{"version":1,"text":1}`:  "damaged",
	} {
		path := filepath.Join(t.TempDir(), "note.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read[note](path, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestLockExcludes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := Lock(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Lock(ctx, path, cancel); !errors.Is(err, context.Canceled) {
		t.Fatalf("second Lock: %v", err)
	}
	again, err := Lock(t.Context(), path, unlock)
	if err != nil {
		t.Fatal(err)
	}
	again()
}
