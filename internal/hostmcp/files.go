package hostmcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"agentbox/internal/driver"
	"agentbox/internal/guestconf"
	"agentbox/internal/hostmcp/guestfiles"
	"agentbox/internal/review"
	"agentbox/internal/safetext"
)

type pathArgument struct {
	Path string `json:"filePath" jsonschema:"the file's path, relative to the workspace"`
}

type fileArguments struct {
	pathArgument
	Content string `json:"content" jsonschema:"the text to write"`
	Mode    string `json:"mode,omitempty" jsonschema:"overwrite (the default) or append"`
}

func (f fileArguments) done() string {
	if f.Mode == "append" {
		return "Successfully appended to file"
	}
	return "Successfully wrote file"
}

func escapeMessage(path string) string {
	return fmt.Sprintf("Invalid file path: %s - path traversal attempt detected", path)
}

// askFiles has the guest do a request. Each outcome's Index is below count.
func (s *Server) askFiles(ctx context.Context, entry *opened, request guestfiles.Request, count int) ([]guestfiles.Outcome, error) {
	request.Dir = entry.dir
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.commandTimeout)
	defer cancel()
	var stdout bounded
	var stderr safetext.Tail
	status, err := entry.sandbox.Enter(ctx, driver.Command{Args: []string{guestconf.Binary, "host-mcp", "files"}, Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
	if err != nil || status != 0 {
		return nil, errors.Join(err, errors.New(stderr.String()))
	}
	var outcomes []guestfiles.Outcome
	err = json.Unmarshal([]byte(stdout.String()), &outcomes)
	if err != nil || len(outcomes) > count || len(outcomes) == 0 && count > 0 ||
		slices.ContainsFunc(outcomes, func(o guestfiles.Outcome) bool { return o.Index < 0 || o.Index >= count }) {
		return nil, errors.New("the sandbox's answer is malformed")
	}
	return outcomes, nil
}

func (s *Server) write(ctx context.Context, entry *opened, stopOnError bool, files ...fileArguments) ([]guestfiles.Outcome, error) {
	if len(files) > maxBatch {
		return nil, fmt.Errorf("a batch holds at most %d files", maxBatch)
	}
	request := guestfiles.Request{StopOnError: stopOnError}
	for _, file := range files {
		if !slices.Contains([]string{"", "overwrite", "append"}, file.Mode) {
			return nil, fmt.Errorf("the mode %.40q is neither overwrite nor append", file.Mode)
		}
		request.Writes = append(request.Writes, guestfiles.Write{Path: file.Path, Content: file.Content, Append: file.Mode == "append"})
	}
	return s.askFiles(ctx, entry, request, len(files))
}

type writeArguments struct {
	tokenArgument
	fileArguments
}

func (s *Server) writeFile(ctx context.Context, in writeArguments) answer {
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		switch outcomes, err := s.write(ctx, entry, true, in.fileArguments); {
		case err != nil:
			return failure("Error writing file: %v", err)
		case outcomes[0].Escapes:
			return failure("Error: %s", escapeMessage(in.Path))
		case outcomes[0].Failed():
			return failure("Error writing file: %s", outcomes[0].Failure)
		}
		return answer{text: in.done() + ": " + in.Path}
	})
}

type writeBatchArguments struct {
	tokenArgument
	Files []fileArguments `json:"files" jsonschema:"the files, in order"`
	stopArgument
}

func (s *Server) writeBatch(ctx context.Context, in writeBatchArguments) answer {
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		outcomes, err := s.write(ctx, entry, in.stops(), in.Files...)
		if err != nil {
			return failure("Error writing file: %v", err)
		}
		var blocks []string
		for _, outcome := range outcomes {
			file := in.Files[outcome.Index]
			message := file.done()
			if outcome.Escapes {
				message = escapeMessage(file.Path)
			} else if outcome.Failed() {
				message = outcome.Failure
			}
			blocks = append(blocks, fmt.Sprintf("File: %s\nStatus: %s\nMessage: %s\n%s\n", file.Path, statusWord(outcome.Failed()), message, rule))
		}
		return answer{strings.Join(blocks, "\n"), in.stops() && slices.ContainsFunc(outcomes, guestfiles.Outcome.Failed)}
	})
}

type readArguments struct {
	tokenArgument
	pathArgument
}

func (s *Server) readFile(ctx context.Context, in readArguments) answer {
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		outcomes, err := s.askFiles(ctx, entry, guestfiles.Request{Read: &in.Path}, 1)
		switch {
		case err != nil:
			return failure("Error reading file: %v", err)
		case outcomes[0].Escapes:
			return failure("Error: %s", escapeMessage(in.Path))
		case outcomes[0].Failed():
			return failure("Error reading file: %s", outcomes[0].Failure)
		case !utf8.Valid(outcomes[0].Content):
			return failure("Error reading file: it is not UTF-8 text; use execute_command, with base64 or iconv")
		}
		return answer{text: string(outcomes[0].Content)}
	})
}

type changesArguments struct {
	tokenArgument
	Branch string `json:"branch,omitempty" jsonschema:"the branch; by default the one that the user is on"`
	Stat   bool   `json:"stat,omitempty" jsonschema:"leave out the patch"`
}

// showChanges records no review: only what a person has seen counts for a merge.
func (s *Server) showChanges(ctx context.Context, in changesArguments) answer {
	return s.using(ctx, in.Token, func(ctx context.Context, entry *opened) answer {
		var report review.Report
		err := entry.sandbox.Start(ctx)
		if err == nil {
			report, err = entry.sandbox.Diff(ctx, review.DiffOptions{Branch: in.Branch, Stat: in.Stat})
		}
		var text bounded
		if err == nil {
			err = report.WriteText(&text, false)
		}
		if err != nil {
			return failure("Error: %v", err)
		}
		return answer{text: text.String()}
	})
}
