package transfer

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"agentbox/internal/git"
)

// urlPrefix makes a URL that git takes for a local path, so that it runs the
// remote's uploadpack, but at which no repository can ever exist.
const urlPrefix = "/dev/null/agentbox/"

// AddRemote writes, or mends, the host's remote for a sandbox. A fetch from it
// runs helper with one more argument, which ParseRemoteURL reads.
func AddRemote(ctx context.Context, repoDir, sandbox string, helper []string) error {
	if err := checkName(sandbox); err != nil {
		return err
	}
	repoDir, err := filepath.Abs(repoDir)
	if err != nil {
		return err
	}
	location := url.URL{Path: urlPrefix + sandbox + repoDir}
	for _, setting := range [][2]string{
		{"tagOpt", "--no-tags"},
		{"pushurl", urlPrefix + "sandboxes-take-no-push--use-agentbox-sync"},
		{"uploadpack", shellquote.Join(helper...)},
		{"url", location.EscapedPath()},
		{"fetch", "+" + branches + "*:" + trackingPrefix(sandbox) + "*"},
		{"prune", "true"},
		{"pruneTags", "false"}, // With fetch.pruneTags, a remote without tags would delete the user's.
	} {
		key := "remote." + RemoteName(sandbox) + "." + setting[0]
		if err := (git.Repo{Dir: repoDir}).Do(ctx, "config", "--local", "--replace-all", "--", key, setting[1]); err != nil {
			return fmt.Errorf("add the remote %s: %w", RemoteName(sandbox), err)
		}
	}
	return nil
}

// ParseRemoteURL reads the URL that AddRemote wrote.
func ParseRemoteURL(remoteURL string) (repoDir, sandbox string, err error) {
	location, err := url.PathUnescape(remoteURL)
	location, ours := strings.CutPrefix(location, urlPrefix)
	sandbox, repoDir, complete := strings.Cut(location, "/")
	if err != nil || !ours || !complete || checkName(sandbox) != nil {
		return "", "", fmt.Errorf("%q is not the URL of a sandbox's remote\nwrite the remote again with: agentbox update", remoteURL)
	}
	return "/" + repoDir, sandbox, nil
}

// RemoveRemote drops the sandbox's remote and its fetched branches, but no
// rescue ref. It is safe to repeat.
func RemoveRemote(ctx context.Context, repoDir, sandbox string) error {
	if err := checkName(sandbox); err != nil {
		return err
	}
	const noSuchRemote = 2
	repo := git.Repo{Dir: repoDir}
	if err := repo.Do(ctx, "remote", "remove", RemoteName(sandbox)); err != nil && !git.Exited(err, noSuchRemote) {
		return err
	}
	return replaceRefs(ctx, repo, nil, SavedPrefix(sandbox), trackingPrefix(sandbox))
}
