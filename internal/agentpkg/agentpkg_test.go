package agentpkg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"agentbox/internal/assert"
)

// release packs the entries beside a package.json, and pins the result.
func release(t *testing.T, entries ...tar.Header) (Package, []byte) {
	t.Helper()
	const content = `{"name":"tool","version":"1.0.0"}`
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, header := range append([]tar.Header{{Name: "package/package.json"}}, entries...) {
		if header.Linkname == "" {
			header.Size = int64(len(content))
		}
		assert.NoError(t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte(content)[:header.Size])
		assert.NoError(t, err)
	}
	assert.NoError(t, errors.Join(archive.Close(), zipped.Close()))
	hash := sha512.Sum512(packed.Bytes())
	return Package{
		Command: "tool", Version: "1.0.0", spec: "tool@1.0.0", folder: "package/vendor/", program: "bin/tool",
		integrity: "sha512-" + base64.StdEncoding.EncodeToString(hash[:]),
	}, packed.Bytes()
}

// serveRegistry points the real npm at a registry on loopback, and counts its downloads.
func serveRegistry(t *testing.T, archive []byte) *atomic.Int32 {
	t.Helper()
	var downloads atomic.Int32
	routes := http.NewServeMux()
	routes.HandleFunc("/tool", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(json.RawMessage(fmt.Sprintf(
			`{"name":"tool","versions":{"1.0.0":{"name":"tool","version":"1.0.0","dist":{"tarball":"http://%s/tool.tgz"}}}}`, r.Host)))
	})
	routes.HandleFunc("/tool.tgz", func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(archive)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "npm_") || strings.HasSuffix(lower, "_proxy") {
			t.Setenv(name, "")
		}
	}
	settings := filepath.Join(t.TempDir(), "npmrc")
	assert.NoError(t, os.WriteFile(settings, []byte("registry="+server.URL+"\nnoproxy=127.0.0.1\n"), 0o600))
	t.Setenv("npm_config_userconfig", settings)
	return &downloads
}

func TestFetchDownloadsOnceAndMendsTheCache(t *testing.T) {
	agent, packed := release(t)
	downloads := serveRegistry(t, packed)
	// The settings of a project that holds the cache must not count.
	cache := t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(cache, "package.json"), []byte("{}"), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(cache, ".npmrc"), []byte("offline=true\n"), 0o600))
	for i, want := range []int32{1, 1, 2} {
		archive, err := agent.Fetch(t.Context(), cache)
		assert.NoError(t, err)
		if got, _ := os.ReadFile(archive); !bytes.Equal(got, packed) || downloads.Load() != want {
			t.Errorf("fetch %d: %d bytes after %d downloads", i, len(got), downloads.Load())
		}
		if i == 1 {
			assert.NoError(t, os.Truncate(archive, 10))
		}
	}
}

func TestFetchRefusesAnotherRelease(t *testing.T) {
	agent, _ := release(t)
	_, other := release(t, tar.Header{Name: "package/extra"})
	serveRegistry(t, other)
	missing := agent
	missing.spec = "tool@2.0.0"
	for want, agent := range map[string]Package{"not the pinned release": agent, "npm view tool@2.0.0": missing} {
		cache := t.TempDir()
		if _, err := agent.Fetch(t.Context(), cache); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(filepath.Join(cache, "agents")); len(left) != 1 {
			t.Errorf("the cache holds more than its lock: %v", left)
		}
	}
}

func install(t *testing.T, entries ...tar.Header) (root string, err error) {
	t.Helper()
	agent, packed := release(t, entries...)
	archive, root := filepath.Join(t.TempDir(), "tool.tgz"), t.TempDir()
	assert.NoError(t, os.WriteFile(archive, packed, 0o600))
	return root, agent.Install(t.Context(), archive, root)
}

func TestInstallIsPublicWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	root, err := install(t, tar.Header{Name: "package/vendor/bin/tool", Mode: 0o4777}, tar.Header{Name: "package/vendor/data", Mode: 0o600})
	assert.NoError(t, err)
	for name, want := range map[string]fs.FileMode{
		"opt": fs.ModeDir | 0o755, "opt/agentbox/tool/bin/tool": 0o755, "opt/agentbox/tool/data": 0o644, "usr/local/bin": fs.ModeDir | 0o755,
	} {
		if info, err := os.Stat(filepath.Join(root, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v; want %v", name, info, err, want)
		}
	}
	if target, err := os.Readlink(filepath.Join(root, "usr/local/bin/tool")); target != "/opt/agentbox/tool/bin/tool" {
		t.Errorf("the command leads to %q: %v", target, err)
	}
}

func TestInstallRefuses(t *testing.T) {
	program := tar.Header{Name: "package/vendor/bin/tool"}
	for name, entries := range map[string][]tar.Header{
		"no program": {{Name: "package/vendor/data"}},
		"a way out":  {program, {Name: "package/vendor/../other"}},
		"a link":     {program, {Name: "package/vendor/link", Typeflag: tar.TypeSymlink, Linkname: "bin"}},
	} {
		if _, err := install(t, entries...); err == nil {
			t.Errorf("a package with %s was installed", name)
		}
	}
}
