package hostmcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/hostmcp/workspace"
)

const (
	// maxCommandBytes lies under the kernel's limit for one argument.
	maxCommandBytes = 120 << 10
	maxOutputBytes  = 10 << 20
	maxBatch        = 1000
	endLimit        = time.Minute
	rule            = "----------------------------------------"
)

// bounded keeps the start of a stream, and counts the rest.
type bounded struct {
	kept    strings.Builder
	dropped int
}

func (b *bounded) Write(p []byte) (int, error) {
	n := min(len(p), maxOutputBytes-b.kept.Len())
	b.kept.Write(p[:n])
	b.dropped += len(p) - n
	return len(p), nil
}

func (b *bounded) String() string {
	if b.dropped > 0 {
		return fmt.Sprintf("%s\n[%d more bytes are left out]", &b.kept, b.dropped)
	}
	return b.kept.String()
}

type commandArguments struct {
	Command string `json:"command" jsonschema:"the command, for /bin/sh"`
	tokenArgument
}

func (s *Server) executeCommand(ctx context.Context, in commandArguments) answer {
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		output, err := s.execute(ctx, entry, in.Command)
		if err != nil {
			return failure("Error executing command: %v", err)
		}
		return answer{text: output}
	})
}

// stopArgument is true unless it is given.
type stopArgument struct {
	StopOnError *bool `json:"stopOnError,omitempty" jsonschema:"stop at the first failure; true by default"`
}

func (a stopArgument) stops() bool { return a.StopOnError == nil || *a.StopOnError }

type batchArguments struct {
	Commands []string `json:"commands" jsonschema:"the commands, for /bin/sh"`
	tokenArgument
	stopArgument
}

func (s *Server) executeBatch(ctx context.Context, in batchArguments) answer {
	if len(in.Commands) > maxBatch {
		return failure("Error: a batch holds at most %d commands", maxBatch)
	}
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		var blocks []string
		size := 0
		for _, command := range in.Commands {
			output, err := s.execute(ctx, entry, command)
			if err != nil {
				output = err.Error()
			}
			if size += len(output); size > 2*maxOutputBytes && len(blocks) > 0 {
				output = "[left out, since the batch has printed too much]"
			}
			blocks = append(blocks, fmt.Sprintf("Command: %s\nStatus: %s\nOutput:\n%s\n%s\n", command, statusWord(err != nil), output, rule))
			if err != nil && in.stops() || ctx.Err() != nil {
				break
			}
		}
		return answer{text: strings.Join(blocks, "\n")}
	})
}

func statusWord(failed bool) string {
	if failed {
		return "Failed"
	}
	return "Success"
}

// execute returns a command's output, or an error that holds it.
func (s *Server) execute(ctx context.Context, entry *opened, command string) (string, error) {
	if len(command) > maxCommandBytes || strings.ContainsRune(command, 0) {
		return "", fmt.Errorf("a command is at most %d KiB, with no NUL; put it in a file with write_file", maxCommandBytes>>10)
	}
	tag := rand.Text()
	argv, err := entry.Argv(entry.dir, command, tag, entry.author)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.commandTimeout, fmt.Errorf("the command was ended after %s", s.commandTimeout))
	defer cancel()
	var stdout, stderr bounded
	status, err := entry.sandbox.Enter(ctx, driver.Command{Args: argv, Stdout: &stdout, Stderr: &stderr})
	if ctx.Err() != nil {
		err = errors.Join(context.Cause(ctx), endCommand(context.WithoutCancel(ctx), entry, tag))
	}
	output := stdout.String()
	if stderr.kept.Len() > 0 {
		output += "\nSTDERR:\n" + stderr.String()
	}
	switch {
	case err == nil && status == 0:
		return output, nil
	case err != nil:
	case entry.Container != "" && regexp.MustCompile(`^Error response from daemon: (No such container|.* is not running)`).MatchString(stderr.String()):
		return "", fmt.Errorf("Container '%s' not found or not running", entry.Container) //nolint:staticcheck // Clients match codebox's wording.
	default:
		err = fmt.Errorf("Command failed with exit code %d", status) //nolint:staticcheck // It is a line of its own.
	}
	return "", fmt.Errorf("Docker execution failed:\n%w\n%s", err, output) //nolint:staticcheck // Clients match codebox's wording.
}

// endCommand ends what outlives the exec: daemons, and processes in containers.
func endCommand(ctx context.Context, entry *opened, tag string) error {
	ctx, cancel := context.WithTimeout(ctx, endLimit)
	defer cancel()
	args := []string{guestconf.Binary, "host-mcp", "end", tag}
	if entry.RunsImage() {
		args = append(args, workspace.Label(tag))
	}
	return entry.sandbox.Guest().Run(ctx, driver.Command{Args: args, Root: true, Stdout: io.Discard})
}
