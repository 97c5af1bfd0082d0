package api

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

func TestFilesGoInAndOut(t *testing.T) {
	f := start(t)
	f.want(200, "PUT /files/src/a%20b.txt one", `{"status":"ok","path":"src/a b.txt","size":3}`)
	f.want(200, "GET /files", `"path":"/"`, `{"name":"src","type":"dir"}`)
	f.want(200, "GET /files/src", `{"name":"a b.txt","type":"file","size":3}`)
	f.want(200, "GET /files/src/a%20b.txt", "one")
	f.want(400, "PUT /files/src/a%20b.txt/beneath x")
	f.want(400, "DELETE /files/src")
	f.want(200, "DELETE /files/src/a%20b.txt")
	f.want(404, "GET /files/src/a%20b.txt")

	f.check(syscall.Mkfifo(filepath.Join(f.repo.Dir, "pipe"), 0o600))
	f.want(400, "GET /files/pipe")
	f.repo.Write("target", "kept")
	f.check(os.Symlink("target", filepath.Join(f.repo.Dir, "link")))
	if f.want(200, "DELETE /files/link"); f.read("target") != "kept" {
		t.Error("deleting a link deleted its target")
	}
}

func TestABrokenUploadLeavesTheOldFile(t *testing.T) {
	f := start(t)
	f.want(200, "PUT /files/up/file old")
	f.send("PUT", "/files/up/file", io.MultiReader(strings.NewReader(strings.Repeat("new", 1<<20)), iotest.ErrReader(io.ErrClosedPipe)))
	if got := f.read("up/file"); got != "old" {
		t.Errorf("the file holds %.20q", got)
	}
}

func TestNoPathLeavesTheRoot(t *testing.T) {
	f := start(t)
	outside := t.TempDir()
	f.check(os.WriteFile(filepath.Join(outside, "file"), []byte("private"), 0o600))
	link, folder := filepath.Join(f.repo.Dir, "link"), filepath.Join(f.repo.Dir, "folder")
	f.check(os.Symlink(outside, link))
	for _, path := range []string{"link/file", "../file", "%2e%2e%2ffile", "a/../../file"} {
		for _, method := range []string{"GET", "PUT", "DELETE"} {
			f.want(400, method+" /files/"+path)
		}
	}

	// The agent swaps a folder and the link as fast as it can.
	f.repo.Write("folder/file", "public")
	var swapping sync.WaitGroup
	over := make(chan struct{})
	swapping.Go(func() {
		for {
			select {
			case <-over:
				return
			default:
				_ = unix.Renameat2(unix.AT_FDCWD, link, unix.AT_FDCWD, folder, unix.RENAME_EXCHANGE)
			}
		}
	})
	for range 200 {
		for _, method := range []string{"GET", "DELETE", "PUT"} {
			if _, text := f.send(method, "/files/folder/file", strings.NewReader("public")); text == "private" {
				t.Error("a file outside the root was read")
			}
		}
	}
	close(over)
	swapping.Wait()
	entries, _ := os.ReadDir(outside)
	if text, _ := os.ReadFile(filepath.Join(outside, "file")); string(text) != "private" || len(entries) != 1 {
		t.Errorf("outside the root there is now %q, and %d entries", text, len(entries))
	}
}
