// Package gitread reads what a repository holds on disk, in bounded memory and
// without ever fetching what a partial clone lacks.
package gitread

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"

	"agentbox/internal/git"
)

// Command prepares a git command that cannot reach another repository.
func Command(ctx context.Context, repo git.Repo, args ...string) *exec.Cmd {
	cmd := repo.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	return cmd
}

// Output runs cmd and returns its output without the final line feed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	err := git.Run(cmd)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// Each runs cmd and visits every record of its output, without the byte that
// ends it. An error from visit ends the command.
func Each(cmd *exec.Cmd, end byte, visit func(record string) error) error {
	output := start(cmd)
	defer output.close()
	for {
		record, err := output.ReadString(end)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(record[:len(record)-1]); err != nil {
			return err
		}
	}
}

// stream is a running command's output. Reading ends with the command's error.
type stream struct {
	*bufio.Reader
	close func()
}

func start(cmd *exec.Cmd) stream {
	reader, writer := io.Pipe()
	cmd.Stdout = writer
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = writer.CloseWithError(git.Run(cmd))
	}()
	return stream{bufio.NewReaderSize(reader, 64<<10), func() {
		_ = reader.Close()
		<-done
	}}
}

// Setting is one line of Git's configuration.
type Setting struct{ Key, Value string }

// Settings is a configuration, from the weakest setting to the strongest.
type Settings []Setting

// Config lists the user's configuration, less the overrides that agentbox
// itself passes. The options are those of git config, such as --file.
func Config(ctx context.Context, repo git.Repo, options ...string) (Settings, error) {
	fields, err := repo.Records(ctx, append([]string{"config", "--list", "-z", "--show-scope"}, options...)...)
	var settings Settings
	for ; len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		if fields[0] != "command" || key != "core.hookspath" && key != "core.fsmonitor" {
			settings = append(settings, Setting{key, value})
		}
	}
	return settings, err
}

// Get returns the value in effect for a key, spelled as git config lists it.
func (s Settings) Get(key string) (value string) {
	for _, setting := range s {
		if setting.Key == key {
			value = setting.Value
		}
	}
	return value
}

// Enabled reports whether a Boolean key is on.
func (s Settings) Enabled(key string) bool {
	switch strings.ToLower(s.Get(key)) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// Split parts a key such as remote.origin.url. Subsection may be empty.
func (s Setting) Split() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.Key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// CommonDir returns the Git folder that all of a repository's work trees share.
func CommonDir(ctx context.Context, repo git.Repo) (string, error) {
	return repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}
