package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// launch starts one of a running sandbox's listeners on the host's loopback, as
// a process that lives as long as its file in the folder "services".
func (f *fake) launch(box *sandbox, service string, port int) (int, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return 0, err
	}
	defer socket.Close()
	if err := os.MkdirAll(f.folder(box, "services"), 0o700); err != nil {
		return 0, err
	}
	token, err := lockFile(f.folder(box, "services", service), unix.LOCK_SH)
	if err != nil {
		return 0, err
	}
	defer token.Close()
	cmd := exec.Command(f.self, "fake", "serve", box.Name, service)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{socket, token}, &syscall.SysProcAttr{Setsid: true}
	return listener.Addr().(*net.TCPAddr).Port, cmd.Start()
}

// halt returns once the service has ended.
func (f *fake) halt(box *sandbox, service string) error {
	token, err := os.Open(f.folder(box, "services", service))
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(token.Name()), unix.Flock(int(token.Fd()), unix.LOCK_EX), token.Close())
}

func (f *fake) serve(args []string) error {
	name, service := args[0], args[1]
	syscall.CloseOnExec(4)
	socket := os.NewFile(3, "listener")
	listener, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	go func() {
		if service == "proxy" {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.another().proxy(name, w, r) }))
		}
		for first := true; ; first = false {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if service == "git" {
					f.another().serveGit(name, conn.(*net.TCPConn), first)
				} else {
					forward(conn, service[strings.LastIndex(service, "-")+1:])
				}
			}()
		}
	}()
	for exists(f.path("sandboxes", name, "services", service)) {
		time.Sleep(20 * time.Millisecond)
	}
	return listener.Close()
}

// another is a view of the state for one connection.
func (f *fake) another() *fake { return &fake{self: f.self, dir: f.dir} }

func (f *fake) serveGit(name string, conn *net.TCPConn, first bool) {
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer socket.Close()
	if errors.Join(f.open(), f.close()) != nil || f.Sandboxes[name] == nil || first && f.on("start-race") {
		return
	}
	box := f.Sandboxes[name]
	daemon := f.inGuest(box, program{args: []string{"git", "daemon", "--inetd", "--export-all", "--base-path=" + filepath.Dir(box.Workspace)}})
	daemon.Stdin, daemon.Stdout = socket, socket
	_ = daemon.Run() // The client sees a failure.
}

func forward(conn net.Conn, guestPort string) {
	guest, err := net.Dial("tcp4", "127.0.0.1:"+guestPort)
	if err != nil {
		return
	}
	defer guest.Close()
	go func() {
		_, _ = io.Copy(guest, conn)
		_ = guest.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, guest)
}

// proxy connects to nothing but the host's loopback. For any other host that is
// allowed it answers itself, with the key that the host would have seen.
func (f *fake) proxy(name string, w http.ResponseWriter, r *http.Request) {
	if err := f.open(); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	host, port := r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")
	if host == "host.docker.internal" {
		host = "localhost"
	}
	allowed, reason := f.judge(name, host, port)
	if allowed {
		reason = ""
	}
	f.logConnection(name, net.JoinHostPort(host, port), reason)
	switch err := f.close(); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case !allowed:
		http.Error(w, "Blocked by network policy", http.StatusForbidden)
	case host == "localhost":
		r.URL.Host = "127.0.0.1:" + port
		(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}}).ServeHTTP(w, r)
	default:
		fmt.Fprintf(w, "%s saw the key %q\n", host, f.inject(name, host, r.Header.Get("X-Api-Key")))
	}
}

type port struct{ Host, Guest int }

func (p port) service() string { return fmt.Sprintf("port-%d-%d", p.Host, p.Guest) }

func (f *fake) ports(args []string) error {
	flags := newFlags()
	publish, unpublish := flags.String("publish", "", ""), flags.String("unpublish", "", "")
	flags.Bool("json", false, "")
	rest, err := parse(flags, args, 1, 1)
	if err != nil {
		return err
	}
	box, err := f.find(rest[0])
	if err != nil {
		return err
	}
	if f.from(54) {
		fmt.Fprintln(os.Stderr, `Command "ports" is deprecated, use "sbx port"`)
	}
	if *publish == "" && *unpublish == "" {
		rows := []object{}
		for _, p := range box.Ports {
			if box.Running {
				rows = append(rows, object{"host_ip": "127.0.0.1", "host_port": p.Host, "sandbox_port": p.Guest, "protocol": "tcp4"})
			}
		}
		return printJSON(f, rows)
	}
	var p port
	if _, err := fmt.Sscanf(*publish+*unpublish, "127.0.0.1:%d:%d", &p.Host, &p.Guest); err != nil {
		return fmt.Errorf("the fake takes only 127.0.0.1:HOST:GUEST: %w", err)
	}
	switch {
	case !box.Running:
		return errors.New("no container endpoint with IP address found")
	case *unpublish != "":
		box.Ports = slices.DeleteFunc(box.Ports, func(other port) bool { return other == p })
		return f.halt(box, p.service())
	}
	if _, err := f.launch(box, p.service(), p.Host); err != nil {
		return err
	}
	box.Ports = append(box.Ports, p)
	fmt.Printf("Published 127.0.0.1:%d -> %d/tcp4\n", p.Host, p.Guest)
	return nil
}
