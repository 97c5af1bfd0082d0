package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"agentbox/internal/git"
)

// maxRequestBytes is room for some 300,000 wanted refs.
const maxRequestBytes = 16 << 20

// relayRequest passes on only the lines of an ordinary fetch, so that no
// setting of upload-pack can widen what the client gets.
func relayRequest(ctx context.Context, repo git.Repo, offer advertisement, client io.Reader, server io.Writer) error {
	offered := make(map[string]bool, len(offer.refs))
	for _, ref := range offer.refs {
		offered[ref.ID] = true
	}
	types, err := start(ctx, repo, "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	defer types.close()

	lines := pktline.NewScanner(&cappedReader{r: client, left: maxRequestBytes, exceeded: errors.New("the request is too long")})
	relay := pktline.NewEncoder(server)
	wanted := false
	for lines.Scan() {
		words := strings.Fields(string(lines.Bytes()))
		switch {
		case len(words) == 0 && !wanted:
			return relay.Flush()
		case len(words) == 0:
			err = relay.Flush()
		case words[0] == "done":
			return relay.EncodeString("done\n")
		case strings.HasPrefix(words[0], "deepen"):
			// Deepening sends the parents of any commit that the client names.
			return errors.New("this remote does not change the depth of a history; fetch without --depth")
		case len(words) < 2 || !objectID.MatchString(words[1]):
			return fmt.Errorf("unexpected request %.80q", lines.Bytes())
		case words[0] == "want" && offered[words[1]]:
			wanted = true
			err = relay.Encodef("want %s\n", strings.Join(append(words[1:2:2], safeCapabilities(words[2:])...), " "))
		case words[0] == "want":
			return fmt.Errorf("%s is not the tip of a branch or tag", words[1])
		case words[0] == "have" || words[0] == "shallow":
			// An answer about a blob would confirm a guess at a hidden file's content.
			var commit bool
			if commit, err = isCommit(types, words[1]); commit {
				err = relay.Encodef("%s %s\n", words[0], words[1])
			}
		default:
			return fmt.Errorf("unexpected request %.80q", lines.Bytes())
		}
		if err != nil {
			return fmt.Errorf("relay the request: %w", err)
		}
	}
	return fmt.Errorf("read the request: %w", scanFailure(lines))
}

// copyRequest copies our own git's request and returns at its last line. Git
// keeps the stream open until the far end has exited, and a program that
// carries it there may not exit before its input ends.
func copyRequest(guest io.Writer, fromGit io.Reader) error {
	lines := pktline.NewScanner(fromGit)
	relay := pktline.NewEncoder(guest)
	for first := true; lines.Scan(); first = false {
		line := lines.Bytes()
		if err := relay.Encode(line); err != nil {
			return err
		}
		if string(line) == "done\n" || first && len(line) == 0 {
			return nil
		}
	}
	return lines.Err()
}

func isCommit(types *process, id string) (bool, error) {
	if _, err := fmt.Fprintln(types.stdin, id); err != nil {
		return false, err
	}
	answer, err := types.stdout.ReadString('\n')
	return answer == "commit\n", err
}
