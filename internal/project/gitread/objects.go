package gitread

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// ErrMissing is an object that the repository does not hold.
var ErrMissing = errors.New("the repository lacks this object")

// Objects reads any number of objects through one git process.
type Objects struct {
	requests, stdin *os.File
	replies         stream
}

// OpenObjects starts the process, which command must prepare from its arguments.
func OpenObjects(command func(args ...string) *exec.Cmd) (*Objects, error) {
	stdin, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := command("cat-file", "--batch-command")
	cmd.Stdin = stdin
	return &Objects{requests: requests, stdin: stdin, replies: start(cmd)}, nil
}

// Close ends the process.
func (o *Objects) Close() {
	_ = o.requests.Close()
	o.replies.close()
	_ = o.stdin.Close()
}

// Size returns an object's length without unpacking it.
func (o *Objects) Size(id string) (int64, error) { return o.ask("info", id) }

// Read returns the first limit bytes of an object. Git unpacks all of it, so
// ask for the Size of an untrusted object first.
func (o *Objects) Read(id string, limit int64) ([]byte, error) {
	size, err := o.ask("contents", id)
	if err != nil {
		return nil, err
	}
	content := make([]byte, min(size, limit))
	if _, err = io.ReadFull(o.replies, content); err == nil {
		_, err = io.CopyN(io.Discard, o.replies, size-int64(len(content))+1)
	}
	if err != nil {
		return nil, fmt.Errorf("read object %s: %w", id, err)
	}
	return content, nil
}

func (o *Objects) ask(verb, id string) (int64, error) {
	if _, err := fmt.Fprintln(o.requests, verb, id); err != nil {
		return 0, fmt.Errorf("read object %s: %w", id, err)
	}
	header, err := o.replies.ReadString('\n')
	if err != nil {
		return 0, fmt.Errorf("read object %s: %w", id, err)
	}
	fields := strings.Fields(header)
	if len(fields) != 3 {
		return 0, fmt.Errorf("read object %s: %w", id, ErrMissing)
	}
	return strconv.ParseInt(fields[2], 10, 64)
}
