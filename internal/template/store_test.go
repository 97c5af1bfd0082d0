package template

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentbox/internal/assert"

	"github.com/google/go-cmp/cmp"
)

const (
	canonicalDefault = "docker.io/library/agent-shell:v1"
	testCapacity     = 5*blockSize + 512
)

func newStore(t *testing.T) Store {
	return Store{Dir: filepath.Join(t.TempDir(), "my templates"), Cache: t.TempDir()}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// writeSparse writes a disk that holds the text at its start and at its end.
func writeSparse(path, text string, size int64) error {
	disk, err := os.Create(path)
	if err != nil {
		return err
	}
	_, first := disk.WriteString(text)
	_, last := disk.WriteAt([]byte(text), size-int64(len(text)))
	return errors.Join(first, last, disk.Close())
}

// smallRecipe makes a template of a few bytes, and then runs the extra steps.
func smallRecipe(text string, extra ...func(context.Context, workshop) error) recipe {
	return func(shop workshop, stored *record) []step {
		stored.Linux, stored.Modules = "6.12.1+deb13", []string{"virtio_blk.ko"}
		steps := []step{{"Writing", func(context.Context) error {
			return errors.Join(
				writeSparse(filepath.Join(shop.product(), diskFile), text, testCapacity),
				os.WriteFile(filepath.Join(shop.product(), kernelFile), []byte("kernel"), 0o600),
				os.WriteFile(filepath.Join(shop.product(), modulesDir, "virtio_blk.ko"), []byte("module"), 0o600))
		}}}
		for _, run := range extra {
			steps = append(steps, step{"Extra", func(ctx context.Context) error { return run(ctx, shop) }})
		}
		return steps
	}
}

func add(t *testing.T, s Store, name, text string) Template {
	t.Helper()
	name, err := Normalize(name)
	assert.NoError(t, err)
	built, err := s.build(t.Context(), name, io.Discard, smallRecipe(text))
	assert.NoError(t, err)
	return built
}

// wantHeld checks that the store holds these templates and no other folder.
func wantHeld(t *testing.T, s Store, want ...Template) {
	t.Helper()
	listed, err := s.List()
	assert.NoError(t, err)
	if diff := cmp.Diff(append([]Template{}, want...), listed); diff != "" {
		t.Errorf("List (-want +got):\n%s", diff)
	}
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if entry.IsDir() && !slices.ContainsFunc(want, func(t Template) bool { return t.Digest == entry.Name() }) {
			t.Errorf("%s was left in the store", entry.Name())
		}
	}
}

func nameless(t Template) Template {
	t.Names = []string{}
	return t
}

func TestNormalize(t *testing.T) {
	for name, want := range map[string]string{
		DefaultName:                      canonicalDefault,
		canonicalDefault:                 canonicalDefault,
		"shell":                          "docker.io/library/shell:latest",
		"team/shell:v2":                  "docker.io/team/shell:v2",
		"registry.example:5000/shell:v2": "registry.example:5000/shell:v2",
		"":                               "",
		"Shell":                          "",
		"../shell":                       "",
		"--force":                        "",
		"shell@sha256:" + strings.Repeat("a", 64): "",
	} {
		if got, err := Normalize(name); got != want || (err == nil) != (want != "") {
			t.Errorf("Normalize(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	if got := ExportFileName("docker.io/library/team-shell:v2"); got != "team-shell-v2.tar" {
		t.Errorf("ExportFileName = %q", got)
	}
}

func TestLookupComparesWholeNames(t *testing.T) {
	s := newStore(t)
	wantHeld(t, s)
	built := add(t, s, "agent-shell:v10", "a")
	if found, err := s.Lookup("agent-shell:v10"); err != nil || found.Digest != built.Digest {
		t.Errorf("Lookup = %v, %v", found, err)
	}
	for _, name := range []string{"agent-shell:v1", "shell:v10"} {
		if _, err := s.Lookup(name); !errors.Is(err, ErrNotFound) {
			t.Errorf("Lookup(%q) = %v", name, err)
		}
	}
	if _, err := s.ByDigest("x/../" + built.Digest); !errors.Is(err, ErrNotFound) {
		t.Errorf("ByDigest took a path: %v", err)
	}
}

func TestRebuildLeavesTheOldDisk(t *testing.T) {
	s := newStore(t)
	old, current := add(t, s, DefaultName, "old"), add(t, s, DefaultName, "new")
	wantHeld(t, s, current, nameless(old))
	if disk, err := os.ReadFile(old.Disk()); err != nil || string(disk[:3]) != "old" {
		t.Errorf("the old disk changed: %v", err)
	}
	for _, file := range append(old.ModulePaths(), old.Disk(), old.Kernel()) {
		if info, err := os.Stat(file); err != nil || info.Mode() != 0o444 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
}

func TestDigestFollowsContentAlone(t *testing.T) {
	built := add(t, newStore(t), DefaultName, "a")
	rewrite := func(file string, change func([]byte) []byte) string {
		dir := filepath.Join(t.TempDir(), "copy")
		assert.NoError(t, os.CopyFS(dir, os.DirFS(built.Dir)))
		content, err := os.ReadFile(filepath.Join(dir, file))
		assert.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, file), change(content), 0o600)))
		digest, err := digestOf(t.Context(), dir, built.Modules)
		assert.NoError(t, err)
		return digest
	}
	if rewrite(diskFile, slices.Clone) != built.Digest {
		t.Error("filling the holes with zeros changed the digest")
	}
	for _, file := range append(bootFiles(built.Modules), diskFile) {
		if rewrite(file, func(b []byte) []byte { return append(b, 0) }) == built.Digest {
			t.Errorf("a longer %s has the same digest", file)
		}
	}
	if rewrite(diskFile, func(b []byte) []byte { b[0], b[blockSize] = 0, b[0]; return b }) == built.Digest {
		t.Error("a moved block has the same digest")
	}
}

func TestDerive(t *testing.T) {
	s := newStore(t)
	base := add(t, s, DefaultName, "base")
	disk := func(size int64) func(context.Context, string) error {
		return func(_ context.Context, path string) error { return writeSparse(path, "more", size) }
	}
	_, err := s.Derive(t.Context(), "team", base, func(context.Context, string) error { return errors.New("disk full") })
	wantError(t, err, "disk full")
	for _, size := range []int64{512, maxCapacity + 512} {
		_, err = s.Derive(t.Context(), "team", base, disk(size))
		wantError(t, err, "must have from")
	}
	wantHeld(t, s, base)

	derived, err := s.Derive(t.Context(), "team", base, disk(64<<30))
	assert.NoError(t, err)
	if derived.Capacity != 64<<30 || derived.Size > blockSize || derived.Linux != base.Linux {
		t.Errorf("derived = %+v", derived)
	}
	_, err = s.Remove(t.Context(), DefaultName, usedBy(nil))
	assert.NoError(t, err)
	wantHeld(t, s, derived)
	if kernel, err := os.ReadFile(derived.Kernel()); string(kernel) != "kernel" {
		t.Errorf("the kernel went with the base: %v", err)
	}
}

func usedBy(users map[string][]string) Users {
	return func() (map[string][]string, error) { return users, nil }
}

func TestRemove(t *testing.T) {
	s := newStore(t)
	add(t, s, "one", "same")
	add(t, s, "two", "same")
	both := add(t, s, "three", "same")
	for _, text := range []string{"four", "", both.Digest[:shortestPrefix-1], "../" + both.Digest} {
		if _, err := s.Remove(t.Context(), text, usedBy(nil)); !errors.Is(err, ErrNotFound) {
			t.Errorf("Remove(%q) = %v", text, err)
		}
	}
	removal, err := s.Remove(t.Context(), "one", usedBy(nil))
	if err != nil || removal.Deleted || len(removal.Names) != 2 {
		t.Fatalf("removing one name of three: %+v, %v", removal, err)
	}
	removal, err = s.Remove(t.Context(), both.Digest[:shortestPrefix], usedBy(map[string][]string{both.Digest: {"app"}}))
	if err != nil || removal.Deleted || !slices.Equal(removal.Users, []string{"app"}) {
		t.Fatalf("removing a template in use: %+v, %v", removal, err)
	}
	wantHeld(t, s, nameless(both))
	if removal, err = s.Remove(t.Context(), both.Digest, usedBy(nil)); err != nil || !removal.Deleted {
		t.Fatalf("removing an unused template: %+v, %v", removal, err)
	}
	wantHeld(t, s)
}

func TestPrune(t *testing.T) {
	s := newStore(t)
	unused, used, named := add(t, s, "a", "1"), add(t, s, "a", "2"), add(t, s, "a", "3")
	unknown := func() (map[string][]string, error) { return nil, errors.New("damaged record") }
	_, err := s.Prune(t.Context(), unknown)
	wantError(t, err, "damaged record")
	_, err = s.Remove(t.Context(), "a", unknown)
	wantError(t, err, "damaged record")
	wantHeld(t, s, named, nameless(used), nameless(unused))

	assert.NoError(t, os.MkdirAll(filepath.Join(s.Dir, stagingDir, "root"), 0o700))
	removals, err := s.Prune(t.Context(), usedBy(map[string][]string{used.Digest: {"app"}}))
	assert.NoError(t, err)
	want := []Removal{{nameless(used), false, []string{"app"}}, {nameless(unused), true, []string{}}}
	if diff := cmp.Diff(want, removals); diff != "" {
		t.Errorf("Prune (-want +got):\n%s", diff)
	}
	wantHeld(t, s, named, nameless(used))
}
