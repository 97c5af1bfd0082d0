package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// page shows what write writes, through the user's pager on a terminal.
func (s streams) page(ctx context.Context, write func(w io.Writer, color bool) error) error {
	if !isTerminal(s.out) || os.Getenv("TERM") == "dumb" {
		return write(s.out, false)
	}
	color := os.Getenv("NO_COLOR") == ""
	pager, chosen := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !chosen && err == nil {
		pager = "less"
	}
	if pager == "" {
		return write(s.out, color)
	}
	// Ctrl-C belongs to the pager: killed, it would leave the terminal raw.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", pager)
	// FRX: quit on a short text, pass colours, keep the screen. The user's LESS comes later and wins.
	cmd.Env = append([]string{"LESS=FRX"}, os.Environ()...)
	cmd.Stdout, cmd.Stderr = s.out, s.err
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the pager: %w", err)
	}
	written := write(input, color)
	_ = input.Close() // A pager that has quit has closed it already.
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("the pager %q failed: %w\nGo without one: PAGER= agentbox diff", pager, err)
	}
	if errors.Is(written, syscall.EPIPE) {
		return nil
	}
	return written
}
