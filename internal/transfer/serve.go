package transfer

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"agentbox/internal/git"
)

// serveTimeout leaves room for the first clone of a large project under emulation.
const serveTimeout = time.Hour

// ServeBranches answers one fetch with the repository's branches and tags, and
// nothing that they do not reach. A read or write may still be pending when it
// returns, so the caller closes the streams.
func ServeBranches(ctx context.Context, repoDir string, in io.Reader, out io.Writer) error {
	return serve(ctx, git.Repo{Dir: repoDir}, map[string]string{branches: branches, tags: tags}, in, out)
}

// ServeSaved answers one fetch with the branches that Fetch last saved from the sandbox.
func ServeSaved(ctx context.Context, repoDir, sandbox string, in io.Reader, out io.Writer) error {
	if err := checkName(sandbox); err != nil {
		return err
	}
	return serve(ctx, git.Repo{Dir: repoDir}, map[string]string{SavedPrefix(sandbox): branches}, in, out)
}

// Refuse tells a Git client why it is not served, and returns the reason.
func Refuse(out io.Writer, reason error) error {
	_ = pktline.NewEncoder(out).Encodef("ERR %v\n", reason) // The client may be gone.
	return reason
}

// serve shows the refs under each key of shown as if they were under its value.
func serve(ctx context.Context, repo git.Repo, shown map[string]string, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, serveTimeout)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- relayUploadPack(ctx, repo, shown, in, out) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("serve the repository: %w", ctx.Err())
	}
}

func relayUploadPack(ctx context.Context, repo git.Repo, shown map[string]string, in io.Reader, out io.Writer) error {
	gitDir, err := repo.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return Refuse(out, err)
	}
	args := []string{
		"-c", "uploadpack.packObjectsHook=env", // The setting cannot be unset, only made harmless.
		"-c", "uploadpack.hideRefs=HEAD", "-c", "uploadpack.hideRefs=refs",
	}
	for prefix := range shown {
		args = append(args, "-c", "uploadpack.hideRefs=!"+prefix)
	}
	server, err := start(ctx, repo, append(args, "upload-pack", "--strict", "--timeout=600", gitDir)...)
	if err != nil {
		return Refuse(out, err)
	}
	defer server.close()

	offer, err := readAdvertisement(server.stdout, func(name string) (string, bool) {
		for prefix, alias := range shown {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				return alias + rest, true
			}
		}
		return "", false
	})
	if err != nil {
		return Refuse(out, server.explain(err))
	}
	// A detached HEAD is not shown: it may hold what no branch does.
	if branch, err := repo.Output(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil && shown[branches] == branches {
		offer.showHead(branch)
	}
	if err := offer.writeTo(out); err != nil {
		return fmt.Errorf("send the list of refs: %w", err)
	}

	refused := make(chan error, 1)
	go func() {
		if err := relayRequest(ctx, repo, offer, in, server.stdin); err != nil {
			refused <- err
		}
		_ = server.stdin.Close()
	}()
	if _, err := io.Copy(out, server.stdout); err != nil {
		return fmt.Errorf("send commits: %w", err)
	}
	select {
	case err := <-refused:
		return Refuse(out, err)
	default:
		return server.explain(nil)
	}
}

// offline prepares a git that reaches no remote, not even for the objects that
// a partial clone lacks.
func offline(ctx context.Context, repo git.Repo, args ...string) *exec.Cmd {
	cmd := repo.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=fd")
	return cmd
}

// process is a running git that is spoken to.
type process struct {
	stdin  io.WriteCloser
	stdout *bufio.Reader
	result chan error
	close  func()
}

func start(ctx context.Context, repo git.Repo, args ...string) (*process, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, childOut, err := os.Pipe()
	if err != nil {
		closeAll(childIn, stdin)
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { closeAll(stdin, stdout) })
	cmd := offline(ctx, repo, args...)
	cmd.Stdin, cmd.Stdout = childIn, childOut
	p := &process{stdin: stdin, stdout: bufio.NewReader(stdout), result: make(chan error, 1), close: cancel}
	go func() {
		p.result <- git.Run(cmd)
		closeAll(childIn, childOut)
	}()
	return p, nil
}

// explain waits for the process, and prefers its own failure to err.
func (p *process) explain(err error) error {
	_ = p.stdin.Close()
	if failure := <-p.result; failure != nil {
		return failure
	}
	return err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
