package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
	"time"

	"agentbox/internal/qemu/folder"
)

// CommandName is the hidden command of agentbox that must call Main.
const CommandName = "supervise"

// reportFD is a pipe to Launch, which gets the boot's error or a lone line feed.
const reportFD = 3

// Launch starts a detached supervisor from the agentbox binary at self, and
// waits for its boot. It succeeds too when the machine has one already.
func Launch(ctx context.Context, self string, options Options) error {
	argument, err := json.Marshal(options)
	if err != nil {
		return err
	}
	logFile, err := os.OpenFile(options.Folder.SupervisorLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer logFile.Close()
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()

	cmd := exec.Command(self, CommandName, string(argument))
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", logFile, []*os.File{reportEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = reportEnd.Close()
	if err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	outcome, err := io.ReadAll(report)
	if err != nil || string(outcome) == "\n" {
		return err
	}
	exit := <-exited
	if len(outcome) == 0 {
		return fmt.Errorf("the supervisor ended during the boot (%w); see %s", exit, logFile.Name())
	}
	return errors.New(string(outcome))
}

// Main is the supervisor's process. It shuts the guest down when ctx ends.
func Main(ctx context.Context, argument string) error {
	var options Options
	if err := json.Unmarshal([]byte(argument), &options); err != nil {
		return fmt.Errorf("read the supervisor's options: %w", err)
	}
	if err := closeInherited(); err != nil {
		return err
	}
	debug.SetMemoryLimit(100 << 20)
	report := os.NewFile(reportFD, "report")
	booted := func() {
		_, _ = report.WriteString("\n")
		_ = report.Close()
	}
	err := run(ctx, options, booted)
	switch {
	case errors.Is(err, folder.ErrClaimed):
		booted()
	case err != nil:
		log.Print(err)
		_, _ = report.WriteString(err.Error())
	}
	return nil
}

// Stop ends the supervisor, by force if it does not end in time, and waits for its QEMU.
func Stop(ctx context.Context, machine folder.Folder) error {
	gone := func() (bool, error) {
		supervised, err := machine.Supervised()
		return !supervised, err
	}
	if err := errors.Join(machine.Signal(syscall.SIGTERM), machine.Signal(syscall.SIGCONT)); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, shutdownLimit+5*time.Second)
	defer cancel()
	err := folder.Await(patience, gone)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		if err = machine.Signal(syscall.SIGKILL); err == nil {
			err = folder.Await(ctx, gone)
		}
	}
	if err != nil {
		return err
	}
	held, err := holdDisk(ctx, machine)
	if err != nil {
		return err
	}
	return held.Close()
}
