package transfer

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentbox/internal/gittest"
)

func packets(lines ...string) string {
	var request strings.Builder
	for _, line := range lines {
		if line == "" {
			request.WriteString("0000")
		} else {
			fmt.Fprintf(&request, "%04x%s\n", len(line)+5, line)
		}
	}
	return request.String()
}

func ask(t *testing.T, host gittest.Repo, lines ...string) (string, error) {
	t.Helper()
	var answer strings.Builder
	err := ServeBranches(t.Context(), host.Dir, strings.NewReader(packets(lines...)), &answer)
	return answer.String(), err
}

// careless returns a host with a stash, whose settings would give everything away.
func careless(t *testing.T) (host gittest.Repo, stash string) {
	t.Helper()
	host = gittest.New(t)
	host.Write("README.md", "a made-up secret\n")
	host.Git("stash", "--quiet")
	for _, key := range []string{"allowAnySHA1InWant", "allowTipSHA1InWant", "allowReachableSHA1InWant", "allowFilter", "allowRefInWant"} {
		host.Git("config", "uploadpack."+key, "true")
	}
	host.Git("config", "uploadpack.hideRefs", "!refs/stash")
	host.Git("config", "transfer.hideRefs", "!refs/remotes")
	return host, host.Git("rev-parse", "refs/stash")
}

func TestServeShowsOnlyBranchesAndTags(t *testing.T) {
	host, stash := careless(t)
	host.Git("tag", "v1")
	for _, ref := range []string{"refs/remotes/origin/private", "refs/headsup/x", "refs/sandboxes/other/trunk"} {
		host.Git("update-ref", ref, stash)
	}
	host.Git("checkout", "--quiet", "--detach", stash)
	t.Setenv("GIT_PROTOCOL", "version=2")

	answer, err := ask(t, host, "")
	if err != nil || !strings.Contains(answer, " refs/heads/trunk\x00") || !strings.Contains(answer, " refs/tags/v1\n") {
		t.Fatalf("got %q, %v", answer, err)
	}
	for _, hidden := range []string{stash, "HEAD", "filter", "allow-", "thin-pack"} {
		if strings.Contains(answer, hidden) {
			t.Errorf("%s is shown in %q", hidden, answer)
		}
	}
}

func TestServeRefusesWhatNoBranchReaches(t *testing.T) {
	host, stash := careless(t)
	tip := "want " + host.Git("rev-parse", "HEAD")
	host.Git("update-ref", "refs/remotes/origin/private", host.Git("commit-tree", "-p", stash, "-m", "Private", stash+"^{tree}"))
	private := host.Git("rev-parse", "origin/private")
	for name, test := range map[string]struct {
		lines []string
		want  string
	}{
		"stash":        {[]string{"want " + stash}, "not the tip"},
		"tracking ref": {[]string{tip, "want " + private}, "not the tip"},
		"blob":         {[]string{"want " + host.Git("rev-parse", stash+":README.md")}, "not the tip"},
		"unshallow":    {[]string{tip, "shallow " + private, "deepen 2147483647"}, "depth"},
		"since":        {[]string{tip, "shallow " + private, "deepen-since 1"}, "depth"},
		"not":          {[]string{tip, "deepen-not refs/stash"}, "depth"},
		"filter":       {[]string{tip, "filter sparse:oid=" + stash + ":README.md"}, "unexpected"},
		"name as have": {[]string{tip, "", "have refs/stash"}, "unexpected"},
	} {
		t.Run(name, func(t *testing.T) {
			answer, err := ask(t, host, append(test.lines, "", "done")...)
			if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(answer, "ERR ") || strings.Contains(answer, "PACK") {
				t.Errorf("got %q, %v", answer, err)
			}
		})
	}
}

func TestServeConfirmsNoGuessAtAHiddenFile(t *testing.T) {
	host, stash := careless(t)
	guess := host.Git("rev-parse", stash+":README.md")
	answer, err := ask(t, host, "want "+host.Git("rev-parse", "HEAD")+" multi_ack_detailed", "shallow "+guess, "", "have "+guess, "", "done")
	if err != nil || strings.Contains(answer, guess) || !strings.Contains(answer, "PACK") {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestServeMakesNoDeltaAgainstAHiddenFile(t *testing.T) {
	host := gittest.New(t)
	text := strings.Repeat("a line that both versions share\n", 100)
	host.Git("checkout", "--quiet", "--detach")
	hidden := host.Commit("notes", text+"a made-up secret\n", "Hidden")
	shown := host.Commit("notes", text, "Shown")
	host.Git("branch", "shown")

	answer, err := ask(t, host, "want "+shown+" thin-pack", "", "have "+hidden, "done")
	if err != nil {
		t.Fatal(err)
	}
	index := exec.Command("git", "-C", gittest.New(t).Dir, "index-pack", "--stdin")
	_, pack, _ := strings.Cut(answer, "PACK")
	index.Stdin = strings.NewReader("PACK" + pack)
	if out, err := index.CombinedOutput(); err != nil {
		t.Errorf("the pack leans on other objects: %s", out)
	}
}

func TestServeRunsNoPackObjectsHook(t *testing.T) {
	host := gittest.New(t)
	marker := filepath.Join(t.TempDir(), "marker")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(t.TempDir(), "config"))
	host.Git("config", "--global", "uploadpack.packObjectsHook", "touch "+marker+"; env")
	if answer, err := ask(t, host, "want "+host.Git("rev-parse", "HEAD"), "", "done"); err != nil || !strings.Contains(answer, "PACK") {
		t.Errorf("got %q, %v", answer, err)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the hook ran")
	}
}

func TestServeFetchesNothingIntoAPartialClone(t *testing.T) {
	origin := gittest.New(t)
	origin.Git("config", "uploadpack.allowFilter", "true")
	host := origin.Clone("--filter=blob:none", "--no-checkout")
	before := host.Git("count-objects", "-v")
	t.Setenv("GIT_NO_LAZY_FETCH", "0")
	_, err := ask(t, host, "want "+host.Git("rev-parse", "HEAD"), "", "have "+origin.Git("rev-parse", "HEAD:README.md"), "done")
	if after := host.Git("count-objects", "-v"); err == nil || after != before {
		t.Errorf("got %v, and objects went from %q to %q", err, before, after)
	}
}

func TestServeBoundsTheRequest(t *testing.T) {
	host := gittest.New(t)
	want := packets("want " + host.Git("rev-parse", "HEAD") + strings.Repeat(" ", 60_000))
	flood := bytes.Repeat([]byte(want), maxRequestBytes/len(want)+1)
	if err := ServeBranches(t.Context(), host.Dir, bytes.NewReader(flood), io.Discard); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Errorf("got %v", err)
	}
}
