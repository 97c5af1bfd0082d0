// Package guestfiles is the guest's half of the host's MCP file tools. No path
// leaves the workspace's folder, through a link or otherwise.
package guestfiles

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// MaxReadBytes bounds what Read returns.
const MaxReadBytes = 2 << 20

// Request asks for one read, or for some writes.
type Request struct {
	Dir         string  `json:"dir"`
	Read        *string `json:"read,omitempty"`
	Writes      []Write `json:"writes,omitempty"`
	StopOnError bool    `json:"stop_on_error"`
}

// Write is text for one file.
type Write struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	Append  bool   `json:"append"`
}

// Outcome is what became of one path.
type Outcome struct {
	// Index is the write's place in the request.
	Index   int    `json:"index"`
	Escapes bool   `json:"escapes,omitempty"`
	Failure string `json:"failure,omitempty"`
	Content []byte `json:"content,omitempty"`
}

// Failed reports whether the path was refused or could not be used.
func (o Outcome) Failed() bool { return o.Escapes || o.Failure != "" }

// Do checks every path before it writes any, and lists those that escape first.
func Do(request Request) ([]Outcome, error) {
	root, err := os.OpenRoot(request.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if request.Read != nil {
		if escapes(root, *request.Read) {
			return []Outcome{{Escapes: true}}, nil
		}
		content, err := read(root, *request.Read)
		return []Outcome{{Content: content, Failure: describe(err)}}, nil
	}
	var outcomes []Outcome
	var allowed []int
	for i, each := range request.Writes {
		if !escapes(root, each.Path) {
			allowed = append(allowed, i)
			continue
		}
		if outcomes = append(outcomes, Outcome{Index: i, Escapes: true}); request.StopOnError {
			return outcomes, nil
		}
	}
	for _, i := range allowed {
		err := write(root, request.Writes[i])
		if outcomes = append(outcomes, Outcome{Index: i, Failure: describe(err)}); err != nil && request.StopOnError {
			break
		}
	}
	return outcomes, nil
}

func escapes(root *os.Root, path string) bool {
	// The os package does not export this error, so it is taken from a known case.
	_, escape := root.Lstat("..")
	_, err := root.Stat(filepath.Clean(path))
	return errors.Is(err, errors.Unwrap(escape))
}

func describe(err error) string {
	if err == nil {
		return ""
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Sprintf("%.200s: %v", failure.Path, failure.Err)
	}
	return err.Error()
}

func openRegular(root *os.Root, path string, flags int) (*os.File, error) {
	// Without O_NONBLOCK a named pipe would hold the call for ever.
	file, err := root.OpenFile(filepath.Clean(path), flags|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%.200s: not a regular file", path), file.Close())
	}
	return file, nil
}

func read(root *os.Root, path string) ([]byte, error) {
	file, err := openRegular(root, path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxReadBytes+1))
	if len(content) > MaxReadBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB; read a part of it with execute_command", MaxReadBytes>>20)
	}
	return content, err
}

// write works in place, as a shell's redirection does, so links and modes stay.
func write(root *os.Root, each Write) error {
	if err := root.MkdirAll(filepath.Dir(filepath.Clean(each.Path)), 0o755); err != nil {
		return err
	}
	mode := os.O_TRUNC
	if each.Append {
		mode = os.O_APPEND
	}
	file, err := openRegular(root, each.Path, os.O_WRONLY|os.O_CREATE|mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(each.Content)
	return errors.Join(err, file.Close())
}
