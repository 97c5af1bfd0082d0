package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"agentbox/internal/agentpkg"
	"agentbox/internal/dirs"
	"agentbox/internal/scriptedmodel"
)

const standIn = `#!/bin/sh
cat >/dev/null
echo '{"type":"result","subtype":"success","result":"Done.","session_id":"s"}'
`

// server is `agentbox-guest serve` on the host, where the agent is fast enough to show its cost.
type server struct {
	*exec.Cmd
	url string
}

// serve returns once the server answers /healthz.
func (b bench) serve(home string, env []string) server {
	s := server{Cmd: exec.CommandContext(b.ctx, "agentbox-guest", "serve")}
	s.Dir, s.Env = home, append([]string{"CLAUDEBOX_API_MODE=1", "CLAUDEBOX_API_MODE_PORT=0"}, env...)
	log := bufio.NewReader(get(s.StderrPipe()))
	must(s.Start())
	for !strings.Contains(s.url, "listening") {
		s.url = get(log.ReadString('\n'))
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	s.url = "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(s.url)
	expect(`"ok":true`, answer(http.Get(s.url+"/healthz")))
	return s
}

func (s server) stop() {
	must(s.Process.Signal(syscall.SIGTERM))
	must(s.Wait())
}

func answer(response *http.Response, err error) []byte {
	must(err)
	defer response.Body.Close()
	return get(io.ReadAll(response.Body))
}

func expect(part string, text []byte) {
	if !bytes.Contains(text, []byte(part)) {
		must(fmt.Errorf("%s is missing from: %s", part, text))
	}
}

// run compares a prompt through the server with the same agent started directly.
func (b bench) run(what, bin string, env []string, rounds int, target float64) {
	home := get(os.MkdirTemp("", "agentbox-bench-"))
	defer os.RemoveAll(home)
	env = append(env, "HOME="+home, "PATH="+bin+":"+os.Getenv("PATH"))
	s := b.serve(home, env)
	defer s.stop()
	times := medians(rounds, func() time.Duration {
		return timed(func() {
			body := strings.NewReader(`{"prompt": "Work", "noContinue": true}`)
			expect(`"text":"Done."`, answer(http.Post(s.url+"/run", "application/json", body)))
		})
	}, func() time.Duration {
		direct := exec.CommandContext(b.ctx, filepath.Join(bin, "claude"), "-p")
		direct.Dir, direct.Env, direct.Stdin = home, env, strings.NewReader("Work")
		return timed(func() { expect("Done.", get(direct.Output())) })
	})
	compare(what, times[0], times[1], target)
}

func (b bench) server() {
	instant, genuine := get(os.MkdirTemp(b.dir, "stand-in-")), get(os.MkdirTemp(b.dir, "claude-"))
	must(os.WriteFile(filepath.Join(instant, "claude"), []byte(standIn), 0o700))
	b.run("`POST /run`, an instant agent; that agent", instant, nil, 50*b.rounds, 1.5)

	claude := agentpkg.Claude()
	must(claude.Install(b.ctx, get(claude.Fetch(b.ctx, dirs.FromEnvironment().Cache)), genuine))
	model := httptest.NewServer(scriptedmodel.New(scriptedmodel.Script{Answer: "Done."}))
	defer model.Close()
	env := scriptedmodel.Claude(model.URL).Env
	env = append(env, "HTTPS_PROXY="+model.URL)
	b.run("`POST /run`, the real `claude`; `claude -p`", filepath.Join(genuine, claude.Dir()), env, 6*b.rounds, 1.05)

	var resident float64
	starts := medians(b.rounds, func() time.Duration {
		var s server
		took := timed(func() { s = b.serve(instant, []string{"HOME=" + instant}) })
		defer s.stop()
		time.Sleep(time.Second)
		resident = max(resident, residentMiB(s.Process.Pid))
		return took
	})
	report("An idle server", resident, 20, " MiB")
	report("Its start, to `/healthz`", starts[0].Seconds()*1000, 45, " ms")
}
