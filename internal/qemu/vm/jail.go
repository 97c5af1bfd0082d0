package vm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/prereq"
	"agentbox/internal/safetext"
)

// Where a jailed program finds a machine's files.
const (
	jailedKernel    = "/vm/vmlinuz"
	jailedInitramfs = "/vm/initramfs"
	jailedBase      = "/vm/base.img"
	jailedDisk      = "/vm/disk.qcow2"
	jailedCopy      = "/vm/copy.img"
)

// jailed prepares a program to run with no network, no capability, no variable
// and nothing of the host but /usr and the given bubblewrap mounts.
func jailed(ctx context.Context, mounts []string, program string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nSee what is missing with: agentbox doctor", err)
	}
	if !strings.HasPrefix(path, "/usr/") {
		return nil, fmt.Errorf("%s lies outside /usr, which is all that its jail sees\nInstall your system's QEMU package and put it first on PATH", path)
	}
	jail := []string{
		"--unshare-all", "--die-with-parent", "--new-session", "--clearenv", "--cap-drop", "ALL",
		"--ro-bind", "/usr", "/usr", "--ro-bind-try", "/etc/ld.so.cache", "/etc/ld.so.cache",
		"--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom",
	}
	for _, dir := range []string{"/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			jail = append(jail, "--symlink", target, dir)
		} else {
			jail = append(jail, "--ro-bind-try", dir, dir)
		}
	}
	cmd := exec.CommandContext(ctx, "bwrap", slices.Concat(jail, mounts, []string{"--remount-ro", "/", "--chdir", "/", "--", path}, args)...)
	// Bubblewrap's own process lives in the jail too, with the variables it was given.
	cmd.Env = []string{}
	activity.OnHost(ctx, cmd.Args)
	return cmd, nil
}

func runJailed(ctx context.Context, mounts []string, program string, args ...string) error {
	cmd, err := jailed(ctx, mounts, program, args...)
	if err != nil {
		return err
	}
	var output safetext.Tail
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s in its jail: %w: %s", program, err, output.String())
	}
	return nil
}

// CheckJail tries QEMU in the real jail.
func CheckJail(ctx context.Context) driver.Check {
	if err := runJailed(ctx, nil, emulator, "--version"); err != nil {
		return driver.Check{Name: "jail", Status: driver.Fail, Detail: err.Error(), Fix: prereq.JailFix(err.Error())}
	}
	return driver.Check{Name: "jail", Status: driver.Pass, Detail: "QEMU runs inside bubblewrap"}
}

// CreateDisk makes an empty disk that reads through to the template's. With
// exactTrim it is slower, but a trim erases even the smallest deleted file.
func CreateDisk(ctx context.Context, path string, size int64, exactTrim bool) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	const mebibyte = 1 << 20
	cluster := "cluster_size=64K"
	if exactTrim {
		cluster = "cluster_size=4K"
	}
	return runJailed(ctx, []string{"--bind", path, jailedDisk}, "qemu-img",
		"create", "-q", "-f", "qcow2", "-o", cluster, "-u", "-F", "raw", "-b", jailedBase, jailedDisk, strconv.FormatInt(size/mebibyte, 10)+"M")
}

// FlattenDisk fills the existing file at path with a raw image of a stopped machine's disk.
func FlattenDisk(ctx context.Context, disk, base, path string) error {
	mounts := []string{"--ro-bind", disk, jailedDisk, "--ro-bind", base, jailedBase, "--bind", path, jailedCopy}
	return runJailed(ctx, mounts, "qemu-img", "convert", "-f", "qcow2", "-O", "raw", jailedDisk, jailedCopy)
}
