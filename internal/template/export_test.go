package template

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/assert"
)

func exported(t *testing.T) (Store, Template, string) {
	t.Helper()
	s := newStore(t)
	built := add(t, s, "team-shell:v2", "content")
	file := filepath.Join(t.TempDir(), "exports", "team.tar")
	assert.NoError(t, s.Export(t.Context(), "team-shell:v2", file))
	return s, built, file
}

func TestExportLoadsElsewhere(t *testing.T) {
	_, built, file := exported(t)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 || info.Size() > 2*blockSize {
		t.Errorf("the export is public or holds the holes: %v, %v", info, err)
	}
	other := newStore(t)
	for range 2 {
		loaded, name, err := other.Load(t.Context(), file)
		if err != nil || name != "docker.io/library/team-shell:v2" || loaded.Digest != built.Digest || !loaded.Created.Equal(built.Created) {
			t.Fatalf("Load = %+v, %q, %v", loaded, name, err)
		}
		want, _ := os.ReadFile(built.Disk())
		if got, err := os.ReadFile(loaded.Disk()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the disk differs: %v", err)
		}
		wantHeld(t, other, loaded)
	}
}

func TestAnExportOfVersion1Loads(t *testing.T) {
	loaded, name, err := newStore(t).Load(t.Context(), "testdata/export-1.tar")
	assert.NoError(t, err)
	if disk, _ := os.ReadFile(loaded.Disk()); name != "docker.io/library/team-shell:v2" || !bytes.HasPrefix(disk, []byte("content")) || len(disk) != 1<<16 {
		t.Errorf("loaded %s, with a disk of %d bytes", name, len(disk))
	}
}

func TestExportReplacesOnlyAnExportAndOnlyWhenWhole(t *testing.T) {
	s, _, file := exported(t)
	assert.NoError(t, s.Export(t.Context(), "team-shell:v2", file))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := s.Export(stopped, "team-shell:v2", file); !errors.Is(err, context.Canceled) {
		t.Errorf("Export = %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(file)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
	_, _, err := s.Load(t.Context(), file)
	assert.NoError(t, err)

	assert.NoError(t, os.WriteFile(file, []byte("notes"), 0o600))
	for _, path := range []string{file, filepath.Dir(file)} {
		wantError(t, s.Export(t.Context(), "team-shell:v2", path), "not an exported template")
	}
}

// edited copies a tar file, replacing text in its members' names and contents.
func edited(t *testing.T, original []byte, old, replacement string) []byte {
	t.Helper()
	var out bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(original)), tar.NewWriter(&out)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		content, err := io.ReadAll(from)
		assert.NoError(t, err)
		content = bytes.ReplaceAll(content, []byte(old), []byte(replacement))
		assert.NoError(t, to.WriteHeader(&tar.Header{Name: strings.ReplaceAll(header.Name, old, replacement), Size: int64(len(content))}))
		_, err = to.Write(content)
		assert.NoError(t, err)
	}
	assert.NoError(t, to.Close())
	return out.Bytes()
}

func TestLoadRefuses(t *testing.T) {
	_, _, file := exported(t)
	whole, err := os.ReadFile(file)
	assert.NoError(t, err)
	s := newStore(t)
	kept := add(t, s, "team-shell:v2", "mine")
	for _, c := range []struct {
		want    string
		content []byte
	}{
		{"not a template of the qemu backend", nil},
		{"not a template of the qemu backend", edited(t, whole, manifestFile, "manifest.json")},
		{"not a template of the qemu backend", edited(t, whole, `"platform"`, strings.Repeat(" ", maxManifest)+`"platform"`)},
		{"is compressed", []byte("\x1f\x8b\x08\x00")},
		{"cut short", whole[:len(whole)/2]},
		{"does not match its digest", whole[:len(whole)-2048]},
		{"does not match its digest", edited(t, whole, "content", "changed")},
		{"does not match its digest", edited(t, whole, "kernel", "KERNEL")},
		{"install a newer agentbox", edited(t, whole, `{"version":1,"platform"`, `{"version":2,"name":[],"platform"`)},
		{`is for "linux/arm64"`, edited(t, whole, "amd64", "arm64")},
		{"not a canonical name", edited(t, whole, "team-shell", `\u001b`)},
		{"not a version", edited(t, whole, "deb13", `\u001b`)},
		{"not a module's name", edited(t, whole, "virtio_blk.ko", "../../../out.ko")},
		{"lacks vmlinuz", edited(t, whole, kernelFile, "../out")},
		{"out of range", edited(t, whole, `"capacity":`, `"capacity":9999999`)},
		{"not a block", edited(t, whole, "disk/0", "disk/99999999")},
		{"not a block", edited(t, whole, "disk/0", "disk/-1")},
		{"not a block", edited(t, whole, "disk/0", "../out")},
		{"of at most", edited(t, whole[:len(whole)-2048], "content", "longer content")},
	} {
		assert.NoError(t, os.WriteFile(file, c.content, 0o600))
		_, _, err := s.Load(t.Context(), file)
		wantError(t, err, c.want)
		wantHeld(t, s, kept)
	}
}
