package openai

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentbox/internal/assert"
	"agentbox/internal/gittest"
	"agentbox/servermodes"
)

const picture = "\x89PNG\r\n\x1a\n\xff\xfe\xfb pixels"

func dataURL(data string) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(data))
}

func withImages(addresses ...string) string {
	parts := `{"type":"text","text":"What is this?"}`
	for _, address := range addresses {
		parts += fmt.Sprintf(`,{"type":"image_url","image_url":{"url":%q}}`, address)
	}
	return `"messages":[{"role":"user","content":[` + parts + `]}]`
}

func (f *fixture) uploaded() []string {
	paths, err := filepath.Glob(filepath.Join(f.engine.Root(), uploadsFolder, "*", "*"))
	assert.NoError(f.t, err)
	return paths
}

func TestImagesReachTheAgentAndStayOutOfGit(t *testing.T) {
	root := t.TempDir()
	repo := gittest.NewAt(t, root)
	f := newFixtureWith(t, servermodes.Config{Root: root})
	loose := base64.RawURLEncoding.EncodeToString([]byte(picture))
	f.post(withImages(dataURL(picture), "DATA:;BASE64,"+loose[:8]+"\r\n"+loose[8:]) + `,"tools":[{"function":{"name":"f"}}]`).completion()
	first := f.uploaded()
	assert.Equal(t, "files", len(first), 2)
	for _, path := range first {
		data, err := os.ReadFile(path)
		assert.NoError(t, err)
		assert.Equal(t, path, string(data), picture)
		assert.Contains(t, f.agent.Last().Prompt, "[See image: "+path+"]", base64.StdEncoding.EncodeToString(data))
	}
	assert.Equal(t, "Git's status", repo.Git("status", "--porcelain"), "")

	f.post(withImages(dataURL(picture)), "X-Aicodebox-Workspace: ..").refused(400, "invalid workspace")
	assert.Equal(t, "files after a refusal", f.uploaded(), first)

	repo.Write(uploadsFolder+"/mine/note", "kept")
	old := time.Now().Add(-uploadLife - time.Hour)
	for _, folder := range []string{filepath.Dir(first[0]), filepath.Join(root, uploadsFolder, "mine")} {
		assert.NoError(t, os.Chtimes(folder, old, old))
	}
	f.post(`"messages":[{"role":"user","content":[{"type":"image_url","image_url":"` + dataURL(picture) + `"}]}]`).completion()
	if left := f.uploaded(); len(left) != 2 || filepath.Base(left[1]) != "note" || filepath.Dir(left[0]) == filepath.Dir(first[0]) {
		t.Errorf("after expiry: %v", left)
	}
}

func TestUnusableImages(t *testing.T) {
	f := newFixture(t)
	f.post(withImages(dataURL(picture), dataURL("<html>"))).refused(400, "messages[0].content[2]: cannot use the image: it is not a PNG")
	f.post(withImages("data:image/png;base64,@@")).refused(400, "illegal base64")
	f.post(withImages("file:///picture.png")).refused(400, "must be a data:, http: or https: one")
	f.post(withImages(strings.Fields(strings.Repeat(dataURL(picture)+" ", maxImages+1))...)).refused(400, "may hold 100 images")
	assert.Equal(t, "files", f.uploaded(), nil)

	outside := t.TempDir()
	assert.NoError(t, os.Symlink(outside, filepath.Join(f.engine.Root(), uploadsFolder)))
	f.post(withImages(dataURL(picture))).refused(500, "path escapes workspace root")
	written, err := os.ReadDir(outside)
	assert.NoError(t, err)
	assert.Equal(t, "files outside, and runs", len(written)+len(f.agent.Calls()), 0)
}

func TestDownloads(t *testing.T) {
	var reached atomic.Bool
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Store(true)
		_, _ = io.WriteString(w, picture)
	}))
	defer local.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Host + r.URL.Path {
		case "pictures.example/cat":
			_, _ = io.WriteString(w, picture)
		case "pictures.example/moved":
			http.Redirect(w, r, "/cat", http.StatusFound)
		case "pictures.example/inward":
			http.Redirect(w, r, local.URL, http.StatusFound)
		case "pictures.example/huge":
			_, _ = io.WriteString(w, picture+strings.Repeat("x", maxImageBytes))
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer proxy.Close()
	f := newFixture(t)
	f.handler.fetcher = newFetcher(func(r *http.Request) (*url.URL, error) {
		if strings.HasSuffix(r.URL.Host, ".example") {
			return url.Parse(proxy.URL)
		}
		return nil, nil
	})

	f.post(withImages("http://pictures.example/moved")).completion()
	assert.Equal(t, "files", len(f.uploaded()), 1)
	f.post(withImages("http://unlisted.example/cat")).refused(400, "403 Forbidden")
	f.post(withImages("http://pictures.example/huge")).refused(400, "50 MiB")
	for _, address := range []string{local.URL, strings.Replace(local.URL, "127.0.0.1", "localhost", 1), "http://pictures.example/inward"} {
		f.post(withImages(address)).refused(400, "is not a public address")
	}
	assert.Equal(t, "the local server was reached", reached.Load(), false)
}

// TestPublicAddresses only classifies text. Nothing is dialled.
func TestPublicAddresses(t *testing.T) {
	for _, host := range strings.Fields(`0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.9 127.9.9.9 169.254.9.9 172.16.0.9 192.168.9.9 198.18.0.9 224.0.0.9 240.0.0.9
		[::] [::1] [::ffff:10.1.2.3] [64:ff9b::a01:203] [2002:a01:203::] [2001::9] [fd12::9] [fe80::9%eth0]`) {
		if requirePublic("tcp", host+":80", nil) == nil {
			t.Errorf("%s passes", host)
		}
	}
	for _, address := range []string{"203.0.113.9:443", "[2001:db8::9]:8080"} {
		assert.NoError(t, requirePublic("tcp", address, nil))
	}
}
