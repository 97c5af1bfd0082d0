package link

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

func pair(t *testing.T, incoming uint32) (host, guest *Session) {
	t.Helper()
	a, b := net.Pipe()
	host, hostErr := Host(a, incoming)
	guest, guestErr := Guest(b)
	if err := errors.Join(hostErr, guestErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = host.Close(), guest.Close() })
	return host, guest
}

// answer has the guest meet the next request with raw bytes, and stay open.
func answer(guest *Session, text string) {
	go func() {
		if conn, err := guest.Accept(); err == nil {
			_, _ = io.WriteString(conn, text)
		}
	}()
}

func TestCallDistrustsTheReply(t *testing.T) {
	for reply, want := range map[string]string{
		`{"error":"a\u001b[2Jb"}` + "\n":  `a\x1b[2Jb`,
		strings.Repeat(" ", 2*MaxMessage): "longer than",
		"garbage\n":                       "invalid character",
	} {
		host, guest := pair(t, 0)
		answer(guest, reply)
		if _, err := host.Call(t.Context(), Request{Kind: Hello}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reply %.30q: got %v, want %q", reply, err, want)
		}
	}
}

func TestCallGivesUpOnASilentGuest(t *testing.T) {
	host, guest := pair(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := guest.Accept(); err == nil {
			_, _ = Receive[Request](conn, MaxMessage)
		}
		cancel()
	}()
	if _, err := host.Call(ctx, Request{Kind: Hello}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestStreamsPastTheLimitAreReset(t *testing.T) {
	_, guest := pair(t, 2)
	var last *Conn
	for range 3 {
		var err error
		if last, err = guest.Open(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := last.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestSplicePassesAHalfCloseOn(t *testing.T) {
	stream := func() (near, far *Conn) {
		host, guest := pair(t, 0)
		near, err := host.Open(t.Context())
		if err == nil {
			far, err = guest.Accept()
		}
		if err != nil {
			t.Fatal(err)
		}
		return near, far
	}
	client, a := stream()
	b, server := stream()
	go Splice(a, b)
	go func() {
		question, _ := io.ReadAll(server)
		_, _ = server.Write(append(question, '!'))
		_ = server.Close()
	}()
	_, _ = io.WriteString(client, "hello")
	_ = client.CloseWrite()
	if got, err := io.ReadAll(client); string(got) != "hello!" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
