//go:build e2e && !sbx

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"agentbox/internal/assert"
)

const flood = `
import socket
denied = 0
for i in range(10000):
    with socket.create_connection(("127.0.0.1", 3128)) as s:
        s.sendall(b"CONNECT denied-%d.test:443 HTTP/1.1\r\n\r\n" % i)
        denied += b"403" in s.recv(100)
held = [socket.socket() for _ in range(10000)]
for i, s in enumerate(held):
    s.setblocking(False)
    s.connect_ex(("127.0.0.1", (3128, 3129, 9418)[i % 3]))
for s in held[:600]:
    try:
        s.send(b"G" * 300000)
    except OSError:
        pass
print(denied)
`

// seizeLink takes the link's port from process 1, as the guest's root can.
const seizeLink = `
import ctypes, glob, os, struct, time
number = next(int(os.path.basename(p)) for p in glob.glob("/proc/1/fd/*") if "vport" in os.readlink(p))
link = ctypes.CDLL(None).syscall(438, os.pidfd_open(1), number, 0)  # pidfd_getfd
assert link >= 0
def send(data):
    while data:
        try:
            data = data[os.write(link, data):]
        except BlockingIOError:
            time.sleep(0.001)
`

// oneByteFrames opens yamux streams that wait for a Git server, and drips bytes into them.
const oneByteFrames = seizeLink + `
frame = lambda flags, stream, body: struct.pack(">BBHII", 0, 0, flags, stream, len(body)) + body
streams = range(1000000, 1000400, 2)
for stream in streams:
    send(frame(1, stream, b'{"kind":"git"}\n'))
time.sleep(2)
for stream in streams[4:]:
    for _ in range(125):
        send(frame(0, stream, b"x") * 2000)
`

func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.Atoi(match[1])
	return kibibytes >> 10
}

func TestAHostileGuestCannotHurtTheHost(t *testing.T) {
	whole := newProject(t).create()
	commit := whole.guestCommit("work.txt")
	for _, attack := range []struct {
		name, program string
		// wantOutput proves that the attack ran; one that must end the VM has none.
		wantOutput string
	}{
		{"connections and denied names", flood, "10000"},
		{"an endless console", `
with open("/dev/console", "wb") as console:
    for _ in range(1000): console.write(b"\x1b" * 1000)
print("written")`, "written"},
		{"garbage on the link", seizeLink + "send(b'garbage' * 1000); time.sleep(600)", ""},
		{"one-byte frames", oneByteFrames, ""},
	} {
		t.Run(attack.name, func(t *testing.T) {
			p := whole.in(t)
			p.agentbox("start")
			supervisor, _ := processes()
			peak, done := 0, make(chan struct{})
			measured := make(chan int)
			go func() {
				for ticks := time.Tick(10 * time.Millisecond); ; {
					peak = max(peak, peakMiB(supervisor))
					select {
					case <-ticks:
					case <-done:
						measured <- peak
						return
					}
				}
			}()
			args := []string{"exec", "--", "sudo", "python3", "-c", attack.program}
			if attack.wantOutput == "" {
				assert.Contains(t, p.refused(args...), "ended before its command did")
			} else {
				assert.Contains(t, p.agentbox(args...), attack.wantOutput)
			}
			close(done)
			memory, files := <-measured, logBytes(t)
			t.Logf("the supervisor peaked at %d MiB, and its files hold %d KiB", memory, files>>10)
			if memory == 0 || memory >= 150 || files > 16<<20 {
				t.Error("that is out of bounds")
			}
			p.agentbox("stop")
			requireNoProcess(t)
		})
	}
	assert.Contains(t, whole.guest("git rev-parse HEAD"), commit)
}

func logBytes(t *testing.T) (total int64) {
	t.Helper()
	err := filepath.WalkDir(machineFile(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "disk.qcow2" {
			return err
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return total
}
