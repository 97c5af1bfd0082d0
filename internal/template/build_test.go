package template

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"agentbox/internal/assert"
)

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// hang leaves a file of another user and a process that has changed its user, then speaks and waits.
const hang = `mkdir "$1" && touch "$1/file" && chown -R 42:42 "$1" && exec chroot --userspec=42:42 / sh -c 'echo started; sleep 3600'`

func TestFailedBuildNamesItsStepAndKeepsTheOldTemplate(t *testing.T) {
	s := newStore(t)
	old := add(t, s, DefaultName, "old")
	var progress strings.Builder
	_, err := s.build(t.Context(), canonicalDefault, &progress, smallRecipe("new", func(ctx context.Context, shop workshop) error {
		return shop.run(ctx, "sh", "-c", `printf 'no mirror\033[2J'; exit 3`)
	}))
	wantError(t, err, "failed at [2/3] Extra")
	wantError(t, err, `no mirror\x1b[2J`)
	if progress.String() != "[1/3] Writing\n[2/3] Extra\n" {
		t.Errorf("progress = %q", &progress)
	}
	wantHeld(t, s, old)
}

func TestInterruptedBuildLeavesNothing(t *testing.T) {
	s := newStore(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := s.build(ctx, canonicalDefault, io.Discard, smallRecipe("new", func(ctx context.Context, shop workshop) error {
		shop.log = writerFunc(func([]byte) { interrupt() })
		return shop.run(ctx, "sh", "-c", hang, "sh", shop.root())
	}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("build = %v", err)
	}
	wantHeld(t, s)
}

// TestMain doubles as the build that TestKilledBuild kills.
func TestMain(m *testing.M) {
	if dir := os.Getenv("TEST_HANGING_BUILD"); dir != "" {
		_, err := Store{Dir: dir, Cache: dir}.build(context.Background(), canonicalDefault, io.Discard,
			smallRecipe("half", func(ctx context.Context, shop workshop) error {
				shop.log = os.Stdout
				return shop.run(ctx, "sh", "-c", `exec 9>"$1.lock" && flock 9 && `+hang, "sh", shop.root())
			}))
		fmt.Println(err)
		return
	}
	m.Run()
}

func TestKilledBuildLeavesNoTemplateAndNoProcess(t *testing.T) {
	s := newStore(t)
	build := exec.CommandContext(t.Context(), os.Args[0])
	build.Env = append(os.Environ(), "TEST_HANGING_BUILD="+s.Dir)
	output, err := build.StdoutPipe()
	assert.NoError(t, errors.Join(err, build.Start()))
	var word string
	if _, err := fmt.Fscan(output, &word); word != "started" {
		t.Fatalf("the build said %q: %v", word, err)
	}
	assert.NoError(t, build.Process.Kill())
	_ = build.Wait()
	// The build's processes hold this lock for as long as they live.
	assert.NoError(t, exec.Command("flock", "--timeout", "60", filepath.Join(s.Dir, stagingDir, "root.lock"), "true").Run())
	if _, err := s.Lookup(DefaultName); !errors.Is(err, ErrNotFound) {
		t.Errorf("Lookup = %v", err)
	}
	wantHeld(t, s, add(t, s, DefaultName, "whole"))
}

func TestChangesWaitForABuild(t *testing.T) {
	s := newStore(t)
	_, err := s.build(t.Context(), canonicalDefault, io.Discard, smallRecipe("a", func(ctx context.Context, _ workshop) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		s.Waiting = cancel
		if _, err := s.Prune(ctx, usedBy(nil)); !errors.Is(err, context.Canceled) {
			t.Errorf("Prune during a build = %v", err)
		}
		return nil
	}))
	assert.NoError(t, err)
}

func TestBuildSeesOnlyTheProxyVariables(t *testing.T) {
	t.Setenv("SOME_TOKEN", "made-up")
	t.Setenv("https_proxy", "")
	t.Setenv("HTTPS_PROXY", "http://proxy.example")
	var output strings.Builder
	assert.NoError(t, workshop{dir: t.TempDir(), log: &output}.run(t.Context(), "env"))
	if text := output.String(); strings.Contains(text, "SOME_TOKEN") || !strings.Contains(text, "https_proxy=http://proxy.example\n") {
		t.Errorf("the environment is:\n%s", text)
	}
}

func TestBuildRefusesAMirrorWithoutRepeatingIt(t *testing.T) {
	for _, text := range []string{"me:hunter2@mirror.example", "file:///hunter2", "https://mirror.example/?hunter2", "https://me:hunter2%0Aa@mirror.example"} {
		_, err := parseMirror(text)
		wantError(t, err, "AGENTBOX_APT_MIRROR")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMirrorLoginStaysOutOfTheAddress(t *testing.T) {
	from, err := parseMirror("https://me:p%40ss@mirror.example/debian/")
	if err != nil || from.address != "https://mirror.example/debian" {
		t.Fatalf("parseMirror = %+v, %v", from, err)
	}
	dir := t.TempDir()
	t.Setenv("SSL_CERT_FILE", "")
	assert.NoError(t, writeDownloadSettings(dir, from))
	if auth, err := os.ReadFile(filepath.Join(dir, "auth.conf")); string(auth) != "machine https://mirror.example login me password p@ss\n" {
		t.Errorf("auth.conf = %q, %v", auth, err)
	}
	t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "missing"))
	wantError(t, writeDownloadSettings(dir, from), "SSL_CERT_FILE")
}

func TestBootModulesComeAfterWhatTheyNeed(t *testing.T) {
	tree := fstest.MapFS{
		"modules.builtin": {Data: []byte("fs/ext4.ko\nchar/virtio_console.ko\n")},
		"modules.dep":     {Data: []byte("a/virtio_blk.ko.xz: virtio.ko.xz ring.ko.xz\nb/virtio_mmio.ko.xz: virtio.ko.xz ring.ko.xz\nunused.ko.xz:\n")},
	}
	order, err := bootModules(tree)
	if want := []string{"ring.ko.xz", "virtio.ko.xz", "b/virtio_mmio.ko.xz", "a/virtio_blk.ko.xz"}; err != nil || !slices.Equal(order, want) {
		t.Errorf("bootModules = %v, %v", order, err)
	}
	tree["modules.builtin"].Data = []byte("fs/ext4.ko\n")
	_, err = bootModules(tree)
	wantError(t, err, "no virtio_console driver")
}
