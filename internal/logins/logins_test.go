package logins_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentbox/internal/config"
	"agentbox/internal/logins"
)

const key = "sk-ant-api03-made_up-SECRET"

func login(t *testing.T, agent logins.Agent, project, secret string) logins.Login {
	t.Helper()
	credential, err := logins.Read(agent, strings.NewReader(secret))
	if err != nil {
		t.Fatal(err)
	}
	return logins.Login{Agent: agent, Project: project, Credential: credential}
}

func storeWith(t *testing.T, saved ...logins.Login) logins.Store {
	t.Helper()
	store := logins.Store{Dir: filepath.Join(t.TempDir(), "logins")}
	for _, each := range saved {
		if err := store.Save(t.Context(), each); err != nil {
			t.Fatal(err)
		}
	}
	return store
}

func TestAKeyIsTheSameHoweverItIsPasted(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + "\r\n")
	for _, text := range []string{key, key + "\n", "\ufeff " + key + "\r\n\r\n", utf16, "'" + key + "'", `export ANTHROPIC_API_KEY="` + key + `"`} {
		if got := login(t, logins.Claude, "", text).Credential; got.Reveal() != key || got.Kind() != logins.APIKey {
			t.Errorf("%q gives the %s %q", text, got.Kind(), got.Reveal())
		}
	}
	if got := login(t, logins.Claude, "", "sk-ant-oat01-made-up").Credential.Kind(); got != logins.SubscriptionToken {
		t.Errorf("a token is of the kind %s", got)
	}
}

func TestBadInputIsExplainedAndNotRepeated(t *testing.T) {
	for _, c := range []struct {
		agent       logins.Agent
		text, cause string
	}{
		{logins.Claude, " \n", "no credential"},
		{logins.Claude, "SECRET", "too short"},
		{logins.Claude, key + "\r\nX-Other: 1", "several lines"},
		{logins.Claude, "\x1b[200~" + key, "invisible"},
		{logins.Claude, "sk-ant-api03-SECRET...wAA", "shortened"},
		{logins.Claude, strings.Repeat(key, 1000), "over 8 KiB"},
		{logins.Claude, "sk-proj-SECRET", "agentbox login codex"},
		{logins.Codex, key, "agentbox login claude"},
		{logins.Codex, `{"tokens":"SECRET"}`, "login file"},
	} {
		_, err := logins.Read(c.agent, strings.NewReader(c.text))
		if text := fmt.Sprint(err); !strings.Contains(text, c.cause) || strings.Contains(text, "SECRET") {
			t.Errorf("%.40q: %v; want %q", c.text, err, c.cause)
		}
	}
	if _, err := logins.ParseAgent(key); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("a key as the agent: %v", err)
	}
	if agent, err := logins.ParseAgent("Codex"); agent != logins.Codex {
		t.Errorf("%q, %v", agent, err)
	}
}

func TestPrintingALoginDoesNotShowItsSecret(t *testing.T) {
	each := login(t, logins.Claude, "", key)
	encoded, err := json.Marshal(each)
	if text := fmt.Sprintf("%v %+[1]v %#[1]v %s", each, encoded); err != nil || strings.Contains(text, "SECRET") {
		t.Errorf("%s, %v", text, err)
	}
}

func TestAProjectsOwnLoginComesFirst(t *testing.T) {
	store := storeWith(t,
		login(t, logins.Claude, "/p", "replaced-key"), login(t, logins.Claude, logins.AllProjects, "shared-key"),
		login(t, logins.Claude, "/p", "project-key"), login(t, logins.Codex, "/p", "codex-key"))
	expect := func(agent logins.Agent, project, want string) {
		t.Helper()
		got, err := store.Find(agent, project)
		if got.Credential.Reveal() != want || errors.Is(err, logins.ErrNoLogin) != (want == "") {
			t.Errorf("%s in %s: %q, %v; want %q", agent, project, got.Credential.Reveal(), err, want)
		}
	}
	expect(logins.Claude, "/p", "project-key")
	expect(logins.Claude, "/p/nested", "shared-key")
	expect(logins.Codex, "/p2", "")
	for _, want := range []bool{true, false} {
		if removed, err := store.Remove(t.Context(), logins.Claude, "/p"); removed != want || err != nil {
			t.Errorf("removed: %t, %v", removed, err)
		}
	}
	expect(logins.Claude, "/p", "shared-key")
	expect(logins.Codex, "/p", "codex-key")
}

func TestOnlyTheOwnerCanReadTheStore(t *testing.T) {
	store := storeWith(t, login(t, logins.Claude, "", key))
	for _, path := range []string{store.Dir, filepath.Join(store.Dir, "logins.json")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestConcurrentLoginsAreAllKeptAndBadOnesAreNot(t *testing.T) {
	store := storeWith(t)
	var saving sync.WaitGroup
	for _, each := range []logins.Login{
		login(t, logins.Claude, "/a", key), login(t, logins.Claude, "/b", key), login(t, logins.Claude, "/c", key),
		login(t, logins.Claude, "relative", key), login(t, logins.Claude, "/\xff", key), login(t, "other", "", key), {Agent: logins.Codex},
	} {
		saving.Go(func() { _ = store.Save(t.Context(), each) })
	}
	saving.Wait()
	if got, err := store.List(); len(got) != 3 {
		t.Errorf("%v, %v", got, err)
	}
}

func TestALoginWithholdsItsOwnProvidersHosts(t *testing.T) {
	store := storeWith(t, login(t, logins.Codex, "/p", "codex-key"))
	if own, other := store.Withheld("/p"), store.Withheld("/other"); !slices.Equal(own, logins.Codex.Hosts()) || other != nil {
		t.Errorf("%v, and %v elsewhere", own, other)
	}
}

func TestADamagedStoreIsKeptAndWithholdsEveryDefaultHost(t *testing.T) {
	defaults, err := config.Load(filepath.Join(t.TempDir(), "missing"), func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{`{"version":1,"logins":[{"secret":"` + key, `{"version":1,"logins":[{"agent":"claude"}]}`, `{"version":2}`} {
		store := logins.Store{Dir: t.TempDir()}
		path := filepath.Join(store.Dir, "logins.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		problem := fmt.Sprint(store.Save(t.Context(), login(t, logins.Claude, "", "another-key")))
		if kept, _ := os.ReadFile(path); string(kept) != text || !strings.Contains(problem, path) || strings.Contains(problem, "SECRET") {
			t.Errorf("%s became %s: %s", text, kept, problem)
		}
		for _, rule := range defaults.Network {
			if !slices.ContainsFunc(store.Withheld("/p"), rule.Overlaps) {
				t.Errorf("%s stays open", rule)
			}
		}
	}
}
