package workspace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/process"
)

// agentID is the guest user's uid and gid, which own the clone.
const agentID = "1000"

// podmanOrDocker lets a template that names Podman run in a guest that has only Docker.
const podmanOrDocker = `command -v podman >/dev/null && exec podman "$@"; exec docker "$@"`

// Label marks the containers made for the command with that tag.
func Label(tag string) string { return "agentbox.command=" + tag }

// Argv is the guest's command line that runs a shell command in the workspace.
// dir is the workspace's folder in the guest. Every process that the command
// starts, in a container too, inherits the tag.
func (w Workspace) Argv(dir, command, tag string, author Author) ([]string, error) {
	words, err := w.templateWords()
	if err != nil {
		return nil, err
	}
	user := "--user=" + agentID + ":" + agentID
	shell := []string{"/bin/sh", "-c", command}
	switch {
	case words != nil:
		words = w.fill(tagContainer(words, tag, author), dir, command)
	case w.Container != "":
		words = tagContainer(slices.Concat([]string{"docker", "exec", "-i", user, "--workdir=" + w.Mount(), w.Container}, shell), tag, author)
	case w.Image != "":
		words = []string{"docker", "run", "-i", "--rm", "--mount=" + bindMount(dir, w.Mount()), "--workdir=" + w.Mount(), user}
		if w.Network != "" {
			words = append(words, "--network="+w.Network)
		}
		words = tagContainer(slices.Concat(words, []string{w.Image}, shell), tag, author)
	default:
		words = shell
	}
	if words[0] == "podman" {
		words = append([]string{"sh", "-c", podmanOrDocker}, words...)
	}
	return slices.Concat([]string{"env", "--chdir=" + dir, "PWD=" + dir, process.TagEntry(tag)}, words), nil
}

// bindMount can name any folder, where -v cannot name one with a colon.
func bindMount(source, target string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{{"type=bind", "source=" + source, "target=" + target}}) // A Builder never fails.
	return strings.TrimSuffix(text.String(), "\n")
}

// Author is who commits in a container, which has no Git settings.
type Author struct{ Name, Email string }

// tagContainer adds the author and the tag to a run or exec of Docker or Podman.
// Ending their client would not end the command.
func tagContainer(words []string, tag string, author Author) []string {
	options := []string{"--env=" + process.TagEntry(tag)}
	if author.Name != "" && author.Email != "" {
		for _, role := range []string{"--env=GIT_AUTHOR", "--env=GIT_COMMITTER"} {
			options = append(options, role+"_NAME="+author.Name, role+"_EMAIL="+author.Email)
		}
	}
	inClient := false
	for i, word := range words {
		switch {
		case slices.Contains([]string{"docker", "docker-compose", "podman"}, path.Base(word)):
			inClient = true
		case inClient && word == "run":
			return slices.Insert(words, i+1, append(options, "--label="+Label(tag))...)
		case inClient && word == "exec":
			return slices.Insert(words, i+1, options...)
		}
	}
	return words
}

// fill makes one pass, so that a value is never searched for variables. One
// that is unset stays as written.
func (w Workspace) fill(words []string, dir, command string) []string {
	pairs := []string{"{{command}}", command, "{{path}}", dir, "{{containerPath}}", w.Mount(), "{{uid}}", agentID, "{{gid}}", agentID}
	for variable, value := range map[string]string{"{{image}}": w.Image, "{{network}}": w.Network, "{{containerName}}": w.Container} {
		if value != "" {
			pairs = append(pairs, variable, value)
		}
	}
	values := strings.NewReplacer(pairs...)
	for i, word := range words {
		words[i] = values.Replace(word)
	}
	return words
}

// templateWords splits the template that applies, if one does.
func (w Workspace) templateWords() ([]string, error) {
	var template string
	if w.Container != "" {
		template = w.ExecTemplate
	} else if w.Image != "" {
		template = w.RunTemplate
	}
	if template == "" {
		return nil, nil
	}
	words, err := shellquote.Split(template)
	if err != nil {
		return nil, fmt.Errorf("the template cannot be split into words: %w", err)
	}
	if syntax := shellSyntax(strings.TrimSpace(template)); syntax != "" {
		return nil, fmt.Errorf("the template holds %q, but no shell reads a template; write the value out, or name a shell: sh -c 'docker run -e AGENTBOX_RUN_ID ... \"$1\"' sh {{command}}", syntax)
	}
	if !strings.Contains(template, "{{command}}") {
		return nil, errors.New("the template has no {{command}}, so it would never run one")
	}
	return words, nil
}

var (
	shellPiece = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|[ \t]~|.`)
	escaped    = regexp.MustCompile(`(?s)\\.`)
)

// shellSyntax returns the first character that a shell would have acted on.
func shellSyntax(template string) string {
	for _, piece := range shellPiece.FindAllString(template, -1) {
		special := "$`|&;<>()\n"
		switch {
		case piece[0] == '\\' || piece[0] == '\'':
			continue
		case piece[0] == '"':
			piece, special = escaped.ReplaceAllString(piece, ""), "$`"
		case piece[1:] == "~":
			return "~"
		}
		if at := strings.IndexAny(piece, special); at >= 0 {
			return piece[at : at+1]
		}
	}
	return ""
}
