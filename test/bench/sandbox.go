package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/config"
	"agentbox/internal/dirs"
	"agentbox/internal/driver"
	"agentbox/internal/link"
	"agentbox/internal/qemu"
	"agentbox/internal/qemu/supervisor"
	"agentbox/internal/qemu/vm"
	"agentbox/internal/template"
)

const usualFiles = 500

// bareGuest boots the template's kernel and disk, as a sandbox would, to an init that only answers.
func (b bench) bareGuest() (machine *vm.VM, boot time.Duration) {
	folders := dirs.FromEnvironment()
	settings := get(config.Load(folders.ConfigFile(), os.Getenv))
	base := get(template.Store{Dir: folders.Templates()}.Lookup(settings.Template))
	disk := filepath.Join(b.dir, "bare.qcow2")
	must(vm.CreateDisk(b.ctx, disk, settings.Disk, false))
	boot = timed(func() {
		machine = get(vm.Start(b.ctx, vm.Config{
			Kernel: base.Kernel(), Modules: base.ModulePaths(), Base: base.Disk(), Disk: disk, Init: filepath.Join(b.dir, "bin", "bareinit"),
			CPUs: settings.CPUs, Memory: settings.Memory, KVM: !supervisor.WouldEmulate(settings.Accel), Console: io.Discard,
		}))
		get(link.AwaitAnnouncement(machine.Link))
	})
	return machine, boot
}

func (b bench) start() {
	p := b.project(usualFiles)
	defer p.remove()
	times := medians(b.rounds, func() time.Duration {
		p.remove()
		machine, boot := b.bareGuest()
		machine.Kill()
		return boot
	}, func() time.Duration {
		return timed(func() { must(p.use()) })
	}, func() time.Duration {
		p.agentbox("stop")
		return timed(func() { p.agentbox("exec", "--", "true") })
	})
	compare("`exec -- true`, stopped; a cold boot", times[2], times[0], 0.33)
	compare("`create` of 500 files and a first command; a cold boot", times[1], times[0], 1)
}

func (b bench) exec() {
	p := b.project(usualFiles)
	defer p.remove()
	must(p.use())
	times := medians(3*b.rounds, func() time.Duration {
		return timed(func() { p.agentbox("exec", "--", "true") })
	}, func() time.Duration {
		return timed(func() { p.run("env", "-i", "HOME="+b.dir, "PATH="+os.Getenv("PATH"), "srt", "true") })
	})
	compare("`exec -- true`, running; `srt true`", times[0], times[1], 0.33)
}

// uploadPack is the argument by which the baseline's git reaches a guest, with none of agentbox's checks.
const uploadPack = "upload-pack"

func (b bench) uploadPack(name, clone string) error {
	_, err := qemu.Driver{Dirs: dirs.FromEnvironment()}.Exec(b.ctx, name, driver.Command{
		Args: []string{"git", "upload-pack", clone}, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	return err
}

func (b bench) diff() {
	for _, files := range []int{usualFiles, 50_000} {
		func() {
			p := b.project(files)
			defer p.remove()
			plain := project{b, p.path + "-plain"}
			p.run("git", "clone", "-q", ".", plain.path)
			must(p.use())
			server := shellquote.Join(get(os.Executable()), uploadPack, p.name())
			times := medians(b.rounds, func() time.Duration {
				p.agentbox("exec", "--", "sh", "-ec", "date +%N >>group0/package0/file0.go; git commit -qam Change")
				return 0
			}, func() time.Duration {
				defer p.agentbox("merge")
				return timed(func() { p.agentbox("diff") })
			}, func() time.Duration {
				defer plain.run("git", "merge", "-q", "--ff-only", "FETCH_HEAD")
				return timed(func() {
					plain.run("git", "fetch", "-q", "--upload-pack", server, p.path, "main")
					plain.run("git", "diff", "HEAD", "FETCH_HEAD")
				})
			})
			compare(fmt.Sprintf("`diff`, %d files; `git fetch` and `git diff`", files), times[1], times[2], 1.5)
		}()
	}
}

func (b bench) proxy() {
	payload := make([]byte, 256<<20)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(payload))
	}))
	defer source.Close()
	port := source.URL[strings.LastIndex(source.URL, ":"):]
	p := b.project(1)
	defer p.remove()
	must(p.use())
	p.agentbox("allow", "localhost"+port)
	machine, _ := b.bareGuest()
	defer machine.Kill()
	must(link.Release(machine.Link))
	times := medians(b.rounds, func() time.Duration {
		return timed(func() { p.agentbox("exec", "--", "curl", "-fsS", "-o", "/dev/null", "http://"+link.HostAlias+port) })
	}, func() time.Duration {
		return timed(func() {
			must(binary.Write(machine.Link, binary.BigEndian, int64(len(payload))))
			get(machine.Link.Write(payload))
			get(machine.Link.Read(make([]byte, 1)))
		})
	})
	compare("256 MiB through the proxy; the bare port", times[0], times[1], 3)
}
