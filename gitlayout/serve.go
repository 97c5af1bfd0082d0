package gitlayout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"agentbox/internal/transfer"
)

const (
	maxGreetingBytes = 4096
	greetingTimeout  = 30 * time.Second
)

// ServeReadOnly answers one git:// connection from an untrusted client with the
// branches and tags of the repository at repoDir, whichever path the client
// names. It refuses a push, and serves no object that a branch or tag does not
// reach, whatever Git's configuration says.
//
// It returns when ctx ends even if conn is blocked; the caller then closes conn.
func ServeReadOnly(ctx context.Context, repoDir string, conn io.ReadWriter) error {
	greetingCtx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	accepted := make(chan error, 1)
	go func() { accepted <- acceptFetch(conn) }()
	select {
	case err := <-accepted:
		if err != nil {
			return err
		}
		return transfer.ServeBranches(ctx, repoDir, conn, conn)
	case <-greetingCtx.Done():
		return fmt.Errorf("wait for a Git request: %w", greetingCtx.Err())
	}
}

func acceptFetch(conn io.ReadWriter) error {
	greeting := pktline.NewScanner(io.LimitReader(conn, maxGreetingBytes))
	if !greeting.Scan() {
		return errors.New("the connection did not start with a Git request")
	}
	switch service, _, _ := strings.Cut(string(greeting.Bytes()), " "); service {
	case "git-upload-pack":
		return nil
	case "git-receive-pack":
		return transfer.Refuse(conn, errors.New("this remote is read-only: commit your work, and the user takes it with `agentbox merge`"))
	case "git-upload-archive":
		// This client speaks first, and dies without a word if it is cut off.
		for greeting.Scan() {
			if len(greeting.Bytes()) == 0 {
				break
			}
		}
		fallthrough
	default:
		return transfer.Refuse(conn, errors.New("this remote serves only git fetch"))
	}
}
