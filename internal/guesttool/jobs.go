package guesttool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"agentbox/internal/interrupt"
	"agentbox/internal/jobs"
	"agentbox/internal/serve"
)

// handoverFD is the first file after the standard ones that a child is given.
const handoverFD = 3

// handover is a detached job's one message to the command that started it.
type handover struct {
	Job   jobs.Job `json:"job"`
	Error string   `json:"error"`
}

func jobStore() jobs.Store {
	return jobs.Store{Dir: serve.Environment(os.Environ()).StateDir() + "/jobs"}
}

// jobCommand is the guest's half of `agentbox run` and `agentbox serve`.
func (t Tool) jobCommand() *cobra.Command {
	withArgs := func(use string, count int, run func(context.Context, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Args: cobra.ExactArgs(count), RunE: func(cmd *cobra.Command, args []string) error {
			return run(cmd.Context(), args)
		}}
	}
	withSpec := func(use string, run func(context.Context, jobs.Spec) error) *cobra.Command {
		return withArgs(use, 0, func(ctx context.Context, _ []string) error {
			spec, err := readSpec(os.Stdin)
			if err != nil {
				return err
			}
			ctx, stop := interrupt.Context(ctx)
			defer stop()
			if spec.Tethered {
				go func() {
					_, _ = io.Copy(io.Discard, os.Stdin)
					stop()
				}()
			}
			return run(ctx, spec)
		})
	}
	command := &cobra.Command{Use: "job", Hidden: true}
	command.AddCommand(
		withSpec("run", func(ctx context.Context, spec jobs.Spec) error { return t.runJob(ctx, spec, nil) }),
		withSpec("start", t.startJob),
		withSpec("work", t.workDetached),
		withSpec("stage", t.stage),
		withSpec("clear", t.clearConversations),
		withArgs("talk FILE", 1, func(_ context.Context, args []string) error { return t.talk(args[0]) }),
		withArgs("changes DIR HEAD", 2, func(ctx context.Context, args []string) error { return t.printChanges(ctx, args[0], args[1]) }),
		withArgs("serve", 0, func(ctx context.Context, _ []string) error { return t.serveForKeeper(ctx) }),
		withArgs("stop ID", 1, func(ctx context.Context, args []string) error { return jobStore().Stop(ctx, args[0]) }),
		withArgs("log ID", 1, func(ctx context.Context, args []string) error {
			return jobStore().Follow(ctx, args[0], t.Stdout)
		}),
		withSpec("list", t.listJobs),
		withSpec("place", func(_ context.Context, spec jobs.Spec) error {
			_, err := placeFiles(filepath.Join(jobStore().Dir, jobs.ServerID), spec.Files)
			return err
		}),
		withSpec("cron-history", t.printCronHistory),
		withSpec("cron-run", t.runCronJob),
	)
	return command
}

func (t Tool) listJobs(_ context.Context, spec jobs.Spec) (err error) {
	var listing jobs.Listing
	if listing.Jobs, err = jobStore().List(); err != nil {
		return err
	}
	// A damaged history must not keep the host from stopping the server.
	if listing.FailedCron, err = failedCronJobs(slices.Concat(os.Environ(), spec.Env)); err != nil {
		listing.Warning = err.Error()
	}
	return json.NewEncoder(t.Stdout).Encode(listing)
}

// placeFiles returns the variables that name the copies.
func placeFiles(dir string, files []jobs.File) (env []string, err error) {
	for _, file := range files {
		path := filepath.Join(dir, filepath.Base(file.Name))
		if err := renameio.WriteFile(path, file.Content, 0o600, renameio.WithTempDir(dir)); err != nil {
			return nil, err
		}
		env = append(env, file.Variable+"="+path)
	}
	return env, nil
}

func readSpec(r io.Reader) (spec jobs.Spec, err error) {
	if err := json.NewDecoder(r).Decode(&spec); err != nil {
		return spec, fmt.Errorf("read the host's request: %w", err)
	}
	if spec.Version != jobs.Version {
		return spec, needsUpdate(fmt.Errorf("the host's request has version %d, not %d", spec.Version, jobs.Version))
	}
	return spec, nil
}

// again is this program once more, with a pipe from it at handoverFD. The
// caller closes the command's first extra file once it has started.
func again(ctx context.Context, args ...string) (cmd *exec.Cmd, heard *os.File, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	heard, told, err := os.Pipe()
	cmd = exec.CommandContext(ctx, self, args...)
	cmd.ExtraFiles = []*os.File{told}
	return cmd, heard, err
}

// inherited keeps a file from the parent away from this process's own children.
func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "inherited")
}

// startJob leaves a job running in a session of its own, and prints it.
func (t Tool) startJob(ctx context.Context, spec jobs.Spec) error {
	request, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	worker, heard, err := again(context.WithoutCancel(ctx), "job", "work")
	if err != nil {
		return err
	}
	defer heard.Close()
	worker.Stdin, worker.SysProcAttr = bytes.NewReader(request), &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(worker.Start(), worker.ExtraFiles[0].Close()); err != nil {
		return err
	}
	// No one would know of a job whose caller has gone.
	defer context.AfterFunc(ctx, func() { _ = worker.Process.Signal(syscall.SIGTERM) })()
	var answer handover
	if err := json.NewDecoder(heard).Decode(&answer); err != nil {
		return fmt.Errorf("the job ended as it started: %w", errors.Join(err, worker.Wait()))
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return json.NewEncoder(t.Stdout).Encode(answer.Job)
}

func (t Tool) workDetached(ctx context.Context, spec jobs.Spec) error {
	starter := inherited(handoverFD)
	// Only the first answer arrives, since the pipe is closed after it.
	answer := func(message handover) {
		_ = json.NewEncoder(starter).Encode(message)
		_ = starter.Close()
	}
	work := t.runJob
	if spec.Run == nil {
		work = t.keepServer
	}
	err := work(ctx, spec, func(job jobs.Job) { answer(handover{Job: job}) })
	if err != nil {
		answer(handover{Error: err.Error()})
	}
	return err
}
