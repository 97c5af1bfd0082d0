package guesttool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"agentbox/internal/interrupt"
	"agentbox/internal/jobs"
	"agentbox/internal/process"
	"agentbox/internal/safetext"
	"agentbox/internal/serve"
)

const (
	listenerFD     = handoverFD + 1
	firstPause     = 100 * time.Millisecond
	longestPause   = 30 * time.Second
	serverLogMiB   = 10
	lastResortKill = 15 * time.Second
)

// keeper runs the server as its child, and again after each crash. It holds the
// port meanwhile, so a client waits rather than being refused.
type keeper struct {
	job    *jobs.Handle
	env    []string
	socket *os.File
	grace  time.Duration
	output io.Writer
	log    *slog.Logger
}

func (t Tool) keepServer(ctx context.Context, spec jobs.Spec, ready func(jobs.Job)) error {
	if err := hideFromAgents(); err != nil {
		return err
	}
	k := keeper{env: slices.Concat(os.Environ(), spec.Env)}
	settings, err := t.serverSettings(k.env)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	job := jobs.Job{ID: jobs.ServerID, Detached: true, Agent: settings.Engine.Agent}
	if settings.ServesHTTP() {
		// Any free port will do, and leaves the usual ones to the project's own servers.
		*settings.Port() = 0
		listener, err := settings.Listen(ctx, "")
		if err != nil {
			return err
		}
		job.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
		k.socket, err = listener.(*net.TCPListener).File()
		if err := errors.Join(err, listener.Close()); err != nil {
			return err
		}
	}
	if k.job, err = jobStore().Begin(job, stop); err != nil {
		return err
	}
	log := &lumberjack.Logger{Filename: k.job.LogFile(), MaxSize: serverLogMiB, MaxBackups: 1}
	k.output, k.log, k.grace = log, settings.NewLog(log), settings.Grace
	placed, err := placeFiles(k.job.Dir, spec.Files)
	if err = errors.Join(err, log.Rotate()); err == nil {
		k.env = append(k.env, placed...)
		err = k.keep(ctx, ready)
	}
	if err != nil {
		return errors.Join(err, k.job.End(exitFailure))
	}
	return k.job.End(0)
}

func (k *keeper) keep(ctx context.Context, ready func(jobs.Job)) error {
	served := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		var said safetext.Tail
		state, err := k.serveOnce(ctx, &said, func() { served = true; ready(k.job.Job) })
		switch {
		case ctx.Err() != nil:
			return nil
		case state == nil:
			return err
		case !served || state.ExitCode() == exitFailure:
			// It has named a cause, which another start would not mend.
			return fmt.Errorf("the server ended with %s\n%s", state, said.String())
		case time.Since(began) > longestPause:
			pause = firstPause
		}
		k.log.Error("the server ended unasked, and starts again", "how", state.String(), "after", pause)
		k.job.Restarts++
		if err := k.job.Save(); err != nil {
			k.log.Warn("cannot record the restart", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (k *keeper) serveOnce(ctx context.Context, said io.Writer, ready func()) (*os.ProcessState, error) {
	server, heard, err := again(ctx, "job", "serve")
	if err != nil {
		return nil, err
	}
	defer heard.Close()
	// A crash must not leave its runs at work in folders that the next server gives out.
	tag := rand.Text()
	defer process.KillTagged(tag)
	server.Env, server.ExtraFiles = slices.Concat(k.env, []string{process.OuterTagEntry(tag)}), append(server.ExtraFiles, k.socket)
	server.Stderr = io.MultiWriter(said, lossy{k.output})
	server.Cancel, server.WaitDelay = func() error { return server.Process.Signal(syscall.SIGTERM) }, k.grace+lastResortKill
	// The signal is sent when the starting thread ends, so the thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := errors.Join(server.Start(), server.ExtraFiles[0].Close()); err != nil {
		return nil, err
	}
	if n, _ := heard.Read(make([]byte, 1)); n > 0 {
		ready()
	}
	err = server.Wait()
	return server.ProcessState, err
}

// lossy keeps a full disk from ending the server through its log.
type lossy struct{ io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.Writer.Write(p)
	return len(p), nil
}

// serveForKeeper is the keeper's child.
func (t Tool) serveForKeeper(ctx context.Context) error {
	ctx, stop := interrupt.Context(ctx)
	defer stop()
	keeper := inherited(handoverFD)
	settings, err := t.serverSettings(os.Environ())
	if err != nil {
		return err
	}
	server := serve.Server{Settings: settings, Log: settings.NewLog(t.Stderr), Ready: func() {
		_, _ = keeper.Write([]byte{0})
		_ = keeper.Close()
	}}
	if settings.ServesHTTP() {
		socket := inherited(listenerFD)
		server.Listener, err = net.FileListener(socket)
		if err := errors.Join(err, socket.Close()); err != nil {
			return err
		}
	}
	return runServer(ctx, server)
}
