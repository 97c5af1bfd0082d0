package supervisor

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"agentbox/internal/config"
	"agentbox/internal/driver"
	"agentbox/internal/logins"
	"agentbox/internal/qemu/folder"
)

func TestAccelerate(t *testing.T) {
	for _, test := range []struct {
		accel            config.Accel
		device           driver.Verdict
		kvmBoots         bool
		tried            []bool
		fails, announces bool
	}{
		{accel: config.AccelAuto, device: driver.Pass, kvmBoots: true, tried: []bool{true}},
		{accel: config.AccelAuto, device: driver.Pass, tried: []bool{true, false}, announces: true},
		{accel: config.AccelAuto, device: driver.Warn, tried: []bool{false}},
		{accel: config.AccelTCG, device: driver.Pass, tried: []bool{false}},
		{accel: config.AccelKVM, device: driver.Pass, tried: []bool{true}, fails: true},
		{accel: config.AccelKVM, device: driver.Warn, fails: true},
	} {
		var tried []bool
		g, err := accelerate(test.accel, driver.Check{Status: test.device}, func(kvm bool) (*guest, error) {
			if tried = append(tried, kvm); kvm && !test.kvmBoots {
				return nil, errors.New("no answer")
			}
			return &guest{}, nil
		})
		if !cmp.Equal(tried, test.tried) || (err != nil) != test.fails || err == nil && (g.kvmFailure != "") != test.announces {
			t.Errorf("%+v: tried %v, got %+v, %v", test, tried, g, err)
		}
	}
}

func TestAFailedBootShowsTheConsolesEndEscaped(t *testing.T) {
	c := openConsole(folder.Folder(t.TempDir()))
	defer c.Close()
	_, _ = io.WriteString(c, "first\r\n"+strings.Repeat("line\r\n", 50)+"panic \x1b]0;title\a\r\n")
	message := c.explain(errors.New("boot")).Error()
	logged, err := os.ReadFile(c.file.Filename)
	if err != nil || !strings.Contains(message, `panic \x1b]0;`) || strings.Contains(message, "first") || bytes.ContainsAny(logged, "\x1b\a") {
		t.Errorf("got %q, and the log %q, %v", message, logged, err)
	}
}

type endless struct{ net.Conn }

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestALinkEndsOnlyOnceTheHeapIsFull(t *testing.T) {
	runtime.GC()
	for limit, want := range map[uint64]error{heapLimit: nil, 1: errOverfull} {
		if _, err := io.CopyN(io.Discard, &meteredLink{Conn: endless{}, limit: limit}, 4<<20); !errors.Is(err, want) {
			t.Errorf("limit %d: got %v, want %v", limit, err, want)
		}
	}
}

func TestABuilderGetsNoLogin(t *testing.T) {
	options := Options{Folder: folder.Folder(t.TempDir()), Logins: t.TempDir()}
	credential, err := logins.Read(logins.Claude, strings.NewReader("sk-ant-api03-made-up-for-this-test"))
	if err == nil {
		err = logins.Store{Dir: options.Logins}.Save(t.Context(), logins.Login{Agent: logins.Claude, Credential: credential})
	}
	if err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string]error{"/dev/shop": nil, "": logins.ErrNoLogin} {
		if err := options.Folder.Write(folder.Record{Project: project}); err != nil {
			t.Fatal(err)
		}
		if _, err := options.findLogin(logins.Claude); !errors.Is(err, want) {
			t.Errorf("project %q: got %v, want %v", project, err, want)
		}
	}
}
