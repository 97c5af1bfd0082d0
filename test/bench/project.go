package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentbox/registry"
)

// project is a generated repository.
type project struct {
	bench
	path string
}

// project has files of about 2 KiB of words, fifty to a folder, in one packed commit.
func (b bench) project(files int) project {
	p := project{b, get(os.MkdirTemp(b.dir, "project-"))}
	random := rand.New(rand.NewPCG(1, 2))
	for n := range files {
		var text strings.Builder
		for text.Len() < 2048 {
			fmt.Fprintf(&text, "\tvalue%d := compute%d(input%d, %d)\n", random.IntN(100), random.IntN(100), random.IntN(10), random.IntN(1000))
		}
		folder := filepath.Join(p.path, fmt.Sprint("group", n/2500), fmt.Sprint("package", n/50))
		must(os.MkdirAll(folder, 0o755))
		must(os.WriteFile(filepath.Join(folder, fmt.Sprint("file", n, ".go")), []byte(text.String()), 0o644))
	}
	p.run("sh", "-ec", "git init -qb main; git add .; git -c gc.auto=0 commit -qm First; git gc -q")
	return p
}

func (p project) run(program string, args ...string) string {
	return get(p.try(program, args...))
}

func (p project) try(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(p.ctx, program, args...)
	cmd.Dir = p.path
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return string(output), err
}

func (p project) agentbox(args ...string) string { return p.run("agentbox", args...) }

func (p project) name() string { return registry.DefaultName(p.path) }

// use makes the sandbox, and runs the first command in it.
func (p project) use() error {
	_, err := p.try("sh", "-ec", "agentbox create --no-open; agentbox exec -- true")
	return err
}

// remove works after an interrupt too.
func (p project) remove() {
	p.ctx = context.WithoutCancel(p.ctx)
	if output, err := p.try("agentbox", "remove", "--discard", "--yes"); err != nil && !strings.Contains(output, "has no sandbox") {
		must(err)
	}
}
