package snapshot

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func ensure(t *testing.T, f File, stream []byte) {
	t.Helper()
	err := f.Ensure(t.Context(), func(to io.Writer) error {
		_, err := to.Write(stream)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAWholeSnapshotIsSentToItsEnd(t *testing.T) {
	stream := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(stream)
	f := In(t.TempDir(), "key")
	ensure(t, f, stream)
	ensure(t, f, []byte("not saved, since the file exists"))
	var sent bytes.Buffer
	if err := f.Send(&sent); err != nil || !bytes.Equal(sent.Bytes(), stream) {
		t.Fatalf("sent %d bytes, %v", sent.Len(), err)
	}
	whole, _ := os.ReadFile(string(f))
	flipped := bytes.Clone(whole)
	flipped[100]++
	for name, damaged := range map[string][]byte{"flipped": flipped, "cut": whole[:len(whole)-9], "empty": nil} {
		if err := os.WriteFile(string(f), damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		sent.Reset()
		if err := f.Send(&sent); !errors.Is(err, ErrDamaged) || sent.Len() >= len(stream)-1<<19 {
			t.Errorf("%s: sent %d bytes, %v", name, sent.Len(), err)
		}
	}
}

func TestTheCacheKeepsOnlyTheLatestUsed(t *testing.T) {
	dir := t.TempDir()
	for i, key := range []string{"a", "b", "c"} {
		ensure(t, In(dir, key), nil)
		then := time.Unix(int64(1e9+i), 0)
		_ = os.Chtimes(string(In(dir, key)), then, then)
	}
	_ = os.WriteFile(filepath.Join(dir, "left-by-a-kill"), nil, 0o600)
	ensure(t, In(dir, "a"), nil)
	ensure(t, In(dir, "d"), nil)
	var names []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if diff := cmp.Diff([]string{"a.snapshot", "c.snapshot", "d.snapshot", "lock"}, names); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedSaveLeavesNoSnapshot(t *testing.T) {
	f := In(t.TempDir(), "key")
	if err := f.Ensure(t.Context(), func(io.Writer) error { return io.ErrUnexpectedEOF }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	if _, err := os.Stat(string(f)); err == nil {
		t.Error("the file exists")
	}
}
