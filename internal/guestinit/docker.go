package guestinit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentbox/internal/containernet"
	"agentbox/internal/link"
	"agentbox/internal/remoteexec"
)

const (
	dockerSocket = "/run/docker.sock"
	dockerLog    = "/var/log/docker.log"
	dockerDaemon = "/usr/sbin/dockerd"
)

// divertScript sends what is meant for the stand-in addresses to the relay and the resolver.
const divertScript = `standins=$1 resolver=$2 dns=$3 relay=$4
ip address replace "$resolver/32" dev lo
ip route replace "$standins" dev lo src "$resolver"
for chain in PREROUTING OUTPUT; do
	iptables -t nat -I $chain -d "$standins" -p udp --dport 53 -j DNAT --to-destination "$dns"
	iptables -t nat -I $chain -d "$standins" -p tcp -j DNAT --to-destination "$relay"
done`

// engineScript hands over descriptor 3 as systemd would.
const engineScript = `rm -f /run/docker.pid
LISTEN_PID=$$ LISTEN_FDS=1 exec ` + dockerDaemon + ` --host=fd:// --dns="$1"`

// docker holds the engine's socket, and runs the engine from its first client on.
type docker struct {
	reaper   *remoteexec.Reaper
	socket   *os.File
	diverted bool
}

// offerDocker costs a boot nothing. Docker is no reason to fail one, and a
// template may lack it.
func (m *machine) offerDocker(ctx context.Context) error {
	if unix.Access(dockerDaemon, unix.X_OK) != nil {
		return nil
	}
	socket, err := listenForDocker()
	if warn(err); err == nil {
		go (&docker{reaper: m.programs.Reaper, socket: socket}).serve(ctx)
	}
	return nil
}

func listenForDocker() (*os.File, error) {
	group, err := user.LookupGroup("docker")
	if err != nil {
		return nil, err
	}
	gid, err := strconv.Atoi(group.Gid)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(dockerSocket)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: dockerSocket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chown(dockerSocket, 0, gid), os.Chmod(dockerSocket, 0o660)); err != nil {
		return nil, err
	}
	return listener.File()
}

func (d *docker) serve(ctx context.Context) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(d.socket.Fd()), Events: unix.POLLIN}}, -1); err != nil {
			continue // interrupted by a signal
		}
		if err := d.runEngine(ctx); err != nil {
			warn(d.turnAway(err))
		}
	}
}

func (d *docker) runEngine(ctx context.Context) error {
	if !d.diverted {
		if err := d.divert(ctx); err != nil {
			return fmt.Errorf("set up the containers' network: %w", err)
		}
		d.diverted = true
	}
	return d.run(engineScript, containernet.Resolver)
}

func (d *docker) divert(ctx context.Context) error {
	// The script adds the address only once it knows the ports.
	early := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (refused error) {
		err := raw.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
		return errors.Join(err, refused)
	}}
	queries, err := early.ListenPacket(ctx, "udp4", containernet.Resolver+":0")
	if err != nil {
		return err
	}
	connections, err := early.Listen(ctx, "tcp4", containernet.Resolver+":0")
	if err != nil {
		return errors.Join(err, queries.Close())
	}
	if err := d.run(divertScript, containernet.StandIns, containernet.Resolver, queries.LocalAddr().String(), connections.Addr().String()); err != nil {
		return errors.Join(err, queries.Close(), connections.Close())
	}
	names := new(containernet.Names)
	go func() { warn(names.ServeDNS(queries)) }()
	go containernet.Relay{Names: names, Proxy: link.ProxyAddress}.Serve(ctx, connections.(*net.TCPListener))
	return nil
}

func (d *docker) run(script string, args ...string) error {
	log, err := os.OpenFile(dockerLog, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	status, err := d.reaper.Run(append([]string{"/bin/sh", "-ec", script, "docker"}, args...), &syscall.ProcAttr{
		Dir: "/", Env: account(true).Env, Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{log.Fd(), log.Fd(), log.Fd(), d.socket.Fd()},
	})
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d; see %s", status, dockerLog)
	}
	return err
}

// turnAway tells clients for a while why there is no engine. They would
// otherwise wait for ever, while it was started over and over.
func (d *docker) turnAway(cause error) error {
	listener, err := net.FileListener(d.socket)
	if err != nil {
		time.Sleep(time.Second)
		return err
	}
	message := "Docker's engine stopped: " + strings.ReplaceAll(cause.Error(), "\n", "; ")
	server := http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, message)
	})}
	time.AfterFunc(3*time.Second, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
