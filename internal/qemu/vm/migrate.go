package vm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Fingerprint names all that a saved guest's memory depends on, but for the disk's size.
func (c Config) Fingerprint() (string, error) {
	program, err := exec.LookPath(emulator)
	if err != nil {
		return "", err
	}
	// A restart of the host may have changed its CPU, microcode or kernel.
	hostBoot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q", hostBoot, c.hardware(), c.Modules)
	for _, path := range []string{program, c.Init, c.Kernel, c.Base} {
		var file syscall.Stat_t
		if err := syscall.Stat(path, &file); err != nil {
			return "", fmt.Errorf("look at %s: %w", path, err)
		}
		fmt.Fprintln(sum, file.Dev, file.Ino, file.Size, file.Ctim)
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil)), nil
}

// Save writes the memory and devices of a machine that was started as Savable.
func (v *VM) Save(ctx context.Context, to io.Writer) error {
	stream, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _, _ = stream.Close(), v.Migration.Close() })()
	m := monitor{conn: v.Migration, answers: json.NewDecoder(v.Migration)}
	for _, step := range []struct {
		command string
		file    *os.File
	}{
		{`{"execute":"qmp_capabilities"}`, nil},
		{`{"execute":"migrate-set-parameters","arguments":{"max-bandwidth":100000000000}}`, nil},
		{`{"execute":"getfd","arguments":{"fdname":"snapshot"}}`, theirs},
		{`{"execute":"migrate","arguments":{"uri":"fd:snapshot"}}`, nil},
	} {
		if err == nil {
			_, err = m.call(step.command, step.file)
		}
	}
	if err := errors.Join(err, theirs.Close()); err != nil {
		return err
	}
	if _, err := io.Copy(to, stream); err != nil {
		return err
	}
	for {
		switch status, err := m.call(`{"execute":"query-migrate"}`, nil); {
		case err != nil || status == "completed":
			return err
		case status == "failed" || status == "cancelled":
			return errors.New("QEMU could not save the guest")
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// monitor speaks QMP. Only a machine that has run nothing but our own init has one.
type monitor struct {
	conn    *net.UnixConn
	answers *json.Decoder
}

func (m monitor) call(command string, file *os.File) (status string, err error) {
	var rights []byte
	if file != nil {
		rights = syscall.UnixRights(int(file.Fd()))
	}
	if _, _, err := m.conn.WriteMsgUnix([]byte(command), rights, nil); err != nil {
		return "", err
	}
	for {
		var answer struct {
			Return *struct{ Status string }
			Error  *struct{ Desc string }
		}
		switch err := m.answers.Decode(&answer); {
		case err != nil:
			return "", fmt.Errorf("read QEMU's answer: %w", err)
		case answer.Error != nil:
			return "", fmt.Errorf("QEMU refused %s: %s", command, answer.Error.Desc)
		case answer.Return != nil:
			return answer.Return.Status, nil
		}
	}
}
