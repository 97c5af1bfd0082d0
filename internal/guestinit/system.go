package guestinit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"agentbox/internal/link"

	"golang.org/x/sys/unix"
)

// reseed mixes the host's bytes into the kernel's generator and makes it use them at once.
func reseed(entropy []byte) error {
	random, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer random.Close()
	var pool struct {
		bits, length int32
		bytes        [64]byte
	}
	pool.length = int32(copy(pool.bytes[:], entropy))
	pool.bits = 8 * pool.length
	if err := ioctl(random, unix.RNDADDENTROPY, unsafe.Pointer(&pool)); err != nil {
		return err
	}
	return ioctl(random, unix.RNDRESEEDCRNG, nil)
}

func setUpSystem(hostname string) error {
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		if err := os.Symlink("/proc/self/fd"+target, "/dev/"+name); err != nil {
			return err
		}
	}
	for name, value := range map[string]string{
		// Edits reach the disk within about two seconds, in case QEMU is killed.
		"vm/dirty_expire_centisecs":     "100",
		"vm/dirty_writeback_centisecs":  "100",
		"fs/inotify/max_user_watches":   "524288",
		"fs/inotify/max_user_instances": "1024",
	} {
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil {
			return err
		}
	}
	// A full disk must not stop the boot, or no one could get in to free it.
	warn(writeIfChanged("/etc/hostname", hostname+"\n"))
	warn(writeHosts(hostname))
	warn(writeIfChanged("/etc/apt/apt.conf.d/00agentbox-proxy",
		fmt.Sprintf("Acquire::http::Proxy %q;\nAcquire::https::Proxy %[1]q;\n", proxyURL)))
	warn(writeIfChanged("/etc/sudoers.d/agentbox-network",
		`Defaults env_keep += "JAVA_TOOL_OPTIONS NODE_EXTRA_CA_CERTS SSL_CERT_FILE REQUESTS_CA_BUNDLE"`+"\n"))
	return errors.Join(
		os.Setenv("PATH", searchPath),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 16, Max: 1 << 19}))
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// writeHosts adds the sandbox's names and keeps the user's.
func writeHosts(hostname string) error {
	current, err := os.ReadFile("/etc/hosts")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := strings.FieldsFunc(string(current), func(r rune) bool { return r == '\n' })
	for _, line := range []string{"127.0.0.1\tlocalhost", "::1\tlocalhost", "127.0.1.1\t" + hostname, hostAliasAddress + "\t" + link.HostAlias} {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return writeIfChanged("/etc/hosts", strings.Join(lines, "\n")+"\n")
}

func writeIfChanged(path, content string) error {
	if current, err := os.ReadFile(path); err == nil && string(current) == content {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
