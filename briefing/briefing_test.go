package briefing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTextIsTrueForItsSandbox(t *testing.T) {
	private := Text(Sandbox{Workspace: "/work/{services}\n# x", HostAlias: "host.example"})
	mounted := Text(Sandbox{Workspace: "/work", LiveMount: "/mnt/source"})
	for phrase, wantInPrivate := range map[string]bool{
		"Only the project's committed": true, "host.example:PORT": true, "localhost:PORT": true, "/work/{services}": true,
		"mounted read-only at `/mnt/source`": false,
	} {
		if strings.Contains(private, phrase) != wantInPrivate || strings.Contains(mounted, phrase) == wantInPrivate {
			t.Errorf("%q is in the wrong briefing", phrase)
		}
	}
	if strings.Contains(private, "\n# x") || strings.Contains(mounted, "{") {
		t.Errorf("a path became a heading, or a placeholder is left:\n%s\n%s", private, mounted)
	}
}

func TestMerge(t *testing.T) {
	spell := strings.NewReplacer("[", beginMarker, "]", endMarker).Replace
	for memory, want := range map[string]string{
		"":                             "[\nnew\n]\n",
		"mine":                         "mine\n\n[\nnew\n]\n",
		"a\n[\nold\n]\nb\n":            "a\n[\nnew\n]\nb\n",
		"a\r\n[\r\nold\r\n]\r\n":       "a\r\n[\r\nnew\r\n]\r\n",
		"\uFEFF[\nold\n]":              "\uFEFF[\nnew\n]\n",
		"[\nmine\n":                    "mine\n\n[\nnew\n]\n",
		"mine\n]\n":                    "mine\n\n[\nnew\n]\n",
		"[\nmine\n[\nold\n]\n":         "mine\n[\nnew\n]\n",
		"[\nold\n]\nmine\n[\nold\n]\n": "[\nnew\n]\nmine\n",
	} {
		got := Merge(spell(memory), "new")
		if got != spell(want) || Merge(got, "new") != got {
			t.Errorf("%q became %q, and then %q", memory, got, Merge(got, "new"))
		}
	}
}

func TestCreateProjectFileNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, ProjectFile)
	created, err := CreateProjectFile(dir)
	if content, _ := os.ReadFile(file); err != nil || !created || string(content) != projectOutline {
		t.Fatalf("got %v, %v, %q", created, err, content)
	}
	if err := os.WriteFile(file, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	created, err = CreateProjectFile(dir)
	if content, _ := os.ReadFile(file); err != nil || created || string(content) != "mine" {
		t.Errorf("got %v, %v, %q", created, err, content)
	}
}

func TestCreateProjectFileStaysInTheProject(t *testing.T) {
	for link, target := range map[string]string{"agentbox": "", ProjectFile: "README.md"} {
		dir, outside := t.TempDir(), t.TempDir()
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, link)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(filepath.Join(outside, target), filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
		created, _ := CreateProjectFile(dir)
		if written, _ := os.ReadDir(outside); created || len(written) > 0 {
			t.Errorf("the link at %s was followed", link)
		}
	}
}
