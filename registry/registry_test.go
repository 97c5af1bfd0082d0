package registry_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"agentbox/registry"
)

func TestDefaultName(t *testing.T) {
	for dir, want := range map[string]string{
		"/dev/my-project": "my-project-agent", "/dev/My_App": "my-app-agent", "/dev/.dotfiles": "dotfiles-agent",
		"/dev/site.example": "site.example-agent", "/dev/Café + Bar": "cafe-bar-agent", "/dev/日本": "project-agent",
		"/" + strings.Repeat("a", 99): strings.Repeat("a", 57) + "-agent",
	} {
		if got := registry.DefaultName(dir); got != want {
			t.Errorf("DefaultName(%q) = %q, want %q", dir, got, want)
		}
	}
}

func TestEveryDefaultNameIsValid(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("aZ9.-_ +é日\n\u202e")
	for range 2000 {
		folder := make([]rune, random.IntN(80))
		for i := range folder {
			folder[i] = alphabet[random.IntN(len(alphabet))]
		}
		if err := registry.CheckName(registry.DefaultName("/" + string(folder))); err != nil {
			t.Fatalf("folder %q: %v", string(folder), err)
		}
	}
}

func TestUnfitNamesReachNoFile(t *testing.T) {
	records := registry.Registry{Dir: t.TempDir()}
	for _, name := range []string{"", "a", "../up", "-flag", "a..b", "a_b", "a.lock", "default", "é-agent", strings.Repeat("a", 64)} {
		if err := records.Put(registry.Record{Name: name}); err == nil {
			t.Errorf("Put accepted %q", name)
		}
	}
}

func TestVersion1RecordOpens(t *testing.T) {
	records := registry.Registry{Dir: t.TempDir()}
	write(t, records, "shop-agent", `{"version":1,"name":"shop-agent","kind":"project","backend":"qemu","project":"/dev/shop",
		"workspace":"/dev/old","template":"t:v1","template_digest":"abc","created":"2026-01-02T03:04:05Z","ready":true}`)
	want := registry.Record{
		Name: "shop-agent", Kind: registry.Project, Backend: "qemu", Project: "/dev/shop", Workspace: "/dev/old",
		Template: "t:v1", TemplateDigest: "abc", Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Ready: true,
	}
	got, err := records.Get("shop-agent")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestADamagedRecordHidesNoOtherAndIsNotFree(t *testing.T) {
	records := registry.Registry{Dir: t.TempDir()}
	if err := records.Put(registry.Record{Name: "good"}); err != nil {
		t.Fatal(err)
	}
	for _, damage := range []string{"{", `{"version":1,"name":"other"}`, `{"version":99,"name":"bad"}`} {
		write(t, records, "bad", damage)
		if listed, err := records.List(); err == nil || len(listed) != 1 {
			t.Errorf("%s: List gave %v, %v", damage, listed, err)
		}
		if _, err := records.Get("bad"); err == nil || errors.Is(err, registry.ErrNotRegistered) {
			t.Errorf("%s: Get gave %v", damage, err)
		}
	}
	if err := errors.Join(records.Delete("bad"), records.Delete("bad")); err != nil {
		t.Fatal(err)
	}
	if _, err := records.Get("bad"); !errors.Is(err, registry.ErrNotRegistered) {
		t.Errorf("after Delete: %v", err)
	}
}

func write(t *testing.T, records registry.Registry, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(records.Dir, name+".json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
