package builder

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
	"agentbox/internal/secrets"
)

// maxAnswer bounds each of the builder's answers.
const maxAnswer = 64 << 20

// listFiles searches where logins are kept. It leaves out the folders of
// installed packages, whose test data is full of keys, and apt's public keys.
const listFiles = `cd / && for top in root home etc usr/local/etc tmp var/tmp; do
	[ ! -d "$top" ] || find "$top" -type d \( -name node_modules -o -name site-packages -o -name gems \
		-o -path '*/go/pkg' -o -path '*/go/src/crypto' -o -path '*/.cargo/registry' -o -name .rustup \
		-o -path '*/lib/python3*' -o -name _cacache -o -path '*/.cache/go-build' -o -path '*/.cache/uv' \
		-o -path etc/apt/keyrings -o -path etc/apt/trusted.gpg.d \) -prune \
		-o -type f ! -empty ! -name ssl-cert-snakeoil.key -print0 || exit
done`

var (
	// settingsFile matches files that are usually harmless, but can hold a login.
	settingsFile = regexp.MustCompile(`(^|/)(\.claude\.json[^/]*|\.claude/settings[^/]*\.json|\.codex/config\.toml|` +
		`\.(bashrc|bash_profile|profile|zshrc|zshenv|gitconfig)|\.?git/config|pip\.conf)$|` +
		`^etc/(environment|gitconfig|bash\.bashrc|sandbox-persistent\.sh|profile\.d/.*|apt/.*)$|etc/npmrc$`)
	// Docker Sandboxes fills variables with stand-ins that look like tokens.
	standIn = regexp.MustCompile(`gho_sbxproxymanaged\w*`)
)

// Audit fails if the guest holds a credential. It catches mistakes: a setup
// script that means to hide something can.
func Audit(ctx context.Context, guest driver.Guest) error {
	found, err := findCredentials(ctx, guest)
	if err != nil {
		return fmt.Errorf("the builder could not be audited, so no template was saved: %w", err)
	}
	if len(found) == 0 {
		return nil
	}
	slices.Sort(found)
	const shown = 20
	if len(found) > shown {
		found = append(found[:shown], fmt.Sprintf("and %d more", len(found)-shown))
	}
	return fmt.Errorf("the builder holds credentials, so no template was saved:\n  %s\n"+
		"every sandbox would get a copy; delete them at the end of the setup script", strings.Join(found, "\n  "))
}

func findCredentials(ctx context.Context, guest driver.Guest) ([]string, error) {
	listing, err := ask(ctx, guest, nil, "sh", "-c", listFiles)
	if err != nil {
		return nil, err
	}
	if listing.Len() == 0 {
		return nil, errors.New("it listed no files")
	}
	suspects := slices.DeleteFunc(strings.Split(listing.String(), "\x00"), func(name string) bool {
		return !secrets.Suspect(name) && !settingsFile.MatchString(name)
	})
	if len(suspects) == 0 {
		return nil, nil
	}
	packed, err := ask(ctx, guest, strings.NewReader(strings.Join(suspects, "\x00")),
		"tar", "--create", "--file=-", "--directory=/", "--hard-dereference", "--null", "--files-from=-")
	if err != nil {
		return nil, err
	}
	var found []string
	archive := tar.NewReader(packed)
	for _, name := range suspects {
		if header, err := archive.Next(); err != nil || header.Name != name {
			return nil, fmt.Errorf("it did not send /%s", safetext.Line(name))
		}
		content, err := io.ReadAll(io.LimitReader(archive, secrets.MaxContent+1))
		if err != nil {
			return nil, err
		}
		if reason := judge(secrets.File{Path: name, Content: content, Unread: len(content) > secrets.MaxContent}); reason != "" {
			found = append(found, safetext.Line(path.Join("/", name))+": "+reason)
		}
	}
	return found, nil
}

func judge(file secrets.File) (reason string) {
	switch {
	case !settingsFile.MatchString(file.Path):
		return secrets.Judge(file)
	case file.Unread:
		return "could hold a login, and is too large to check"
	case secrets.HoldsLogin(standIn.ReplaceAll(file.Content, nil)):
		return "holds a login"
	}
	return secrets.Judge(file)
}

// ask runs a command as root and returns its output.
func ask(ctx context.Context, guest driver.Guest, input io.Reader, args ...string) (*bytes.Buffer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	output := answer{overflow: cancel}
	err := guest.Run(ctx, driver.Command{Args: args, Root: true, Stdin: input, Stdout: &output})
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	}
	return &output.kept, err
}

type answer struct {
	kept     bytes.Buffer
	overflow context.CancelCauseFunc
}

func (a *answer) Write(p []byte) (int, error) {
	if a.kept.Len()+len(p) > maxAnswer {
		err := errors.New("its answer is longer than 64 MiB")
		a.overflow(err)
		return 0, err
	}
	return a.kept.Write(p)
}
