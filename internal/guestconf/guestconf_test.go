package guestconf

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"agentbox/internal/statefile"
)

func TestArchiveUnpacksOverAnEarlierOne(t *testing.T) {
	root, binary := t.TempDir(), filepath.Join(t.TempDir(), "binary")
	settings := Settings{Workspace: "/work", HostURL: "/mnt/source", LiveMount: true, UserName: `Zoë "Z"`}
	for _, release := range []string{"old", "new"} {
		if err := os.WriteFile(binary, []byte("#!/bin/sh\necho "+release), 0o600); err != nil {
			t.Fatal(err)
		}
		var archive bytes.Buffer
		if err := Archive(&archive, binary, settings); err != nil {
			t.Fatal(err)
		}
		unpack := exec.Command("tar", "-x", "-C", root)
		unpack.Stdin = &archive
		if out, err := unpack.CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, name := range []string{ClaudeAgent, CodexAgent, HostFetch, WorkspaceInit, Orient} {
		if out, err := exec.Command(filepath.Join(root, filepath.Dir(Binary), name)).Output(); string(out) != "new\n" {
			t.Errorf("%s: %q, %v", name, out, err)
		}
	}
	settings.Version = SettingsVersion
	if got, err := statefile.Read[Settings](root+SettingsFile, SettingsVersion); !reflect.DeepEqual(got, settings) {
		t.Errorf("got %+v, %v", got, err)
	}
	if text, err := os.ReadFile(root + BriefingFile); !bytes.Contains(text, []byte("/mnt/source")) {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestArchiveNamesTheFixForAMissingBinary(t *testing.T) {
	if err := Archive(io.Discard, filepath.Join(t.TempDir(), "missing"), Settings{}); err == nil || !strings.Contains(err.Error(), "install.sh") {
		t.Errorf("got %v", err)
	}
}

func TestNoBadReportPassesForClean(t *testing.T) {
	const clean = `{"version":1,"branch":"trunk","branches":[],"unsaved":[]}`
	if _, err := DecodeReport(strings.NewReader(clean + "\n")); err != nil {
		t.Fatal(err)
	}
	edit := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	work := func(entry string) string { return edit(`"unsaved":[`, `"unsaved":[`+entry) }
	for name, report := range map[string]string{
		"empty":            "",
		"cut short":        clean[:len(clean)-1],
		"twice":            clean + clean,
		"too long":         clean + strings.Repeat(" ", MaxReportBytes),
		"too many entries": work(`{"kind":"uncommitted","file_count":1,"files":[""` + strings.Repeat(`,""`, MaxReportBytes/8) + `]}`),
		"newer":            edit("1", "2"),
		"no list":          edit(`,"unsaved":[]`, ""),
		"unknown field":    edit(`"branch"`, `"\u001b[2J"`),
		"option as an id":  edit(`[]`, `[{"name":"a","id":"--all"}]`),
		"unknown kind":     work(`{"kind":"new","id":"` + strings.Repeat("a", 40) + `"}`),
		"stash without id": work(`{"kind":"stash"}`),
		"no files":         work(`{"kind":"uncommitted"}`),
	} {
		if _, err := DecodeReport(strings.NewReader(report)); err == nil || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: got %q", name, err)
		}
	}
}

func TestWorkIsSafeToPrint(t *testing.T) {
	hostile := "\x1b[2J\n" + strings.Repeat("x", 10_000)
	for _, kind := range []WorkKind{Uncommitted, Stash, Detached, OtherRef} {
		if got := (Work{Kind: kind, Dir: hostile, Name: hostile, ID: hostile}).String(); strings.ContainsAny(got, "\x1b\n") || len(got) > 1000 {
			t.Errorf("%s: got %.200q", kind, got)
		}
	}
}
