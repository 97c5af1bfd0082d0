// Package gitlayout keeps a sandbox's clone tied to its host and nothing else:
// Assert leaves the clone one remote, and ServeReadOnly is that remote's far end.
package gitlayout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"agentbox/internal/git"
)

// HostRemote is the name of a clone's only remote.
const HostRemote = "host"

const (
	hostSection = "remote." + HostRemote
	hostRefs    = "refs/remotes/" + HostRemote + "/"
	hostRefspec = "+refs/heads/*:" + hostRefs + "*"
)

// settings maps keys, spelled as `git config --list` does, to their values.
type settings map[string][]string

// Assert leaves the clone at dir with one remote, HostRemote, at hostURL. Other
// remotes go, with their tracking refs and the upstreams that name them.
// It starts no process when there is nothing to mend.
func Assert(ctx context.Context, dir, hostURL string) error {
	if _, err := os.Stat(filepath.Join(dir, ".git")); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no Git repository at %s", dir)
	}
	if Holds(dir, hostURL) {
		return nil
	}
	if err := mend(ctx, git.Repo{Dir: dir}, hostURL); err != nil {
		return fmt.Errorf("make %q the only remote: %w", HostRemote, err)
	}
	return nil
}

// Holds reports whether the clone's config file alone shows that Assert has nothing to mend.
func Holds(dir, hostURL string) bool {
	current, whole := readConfigFile(dir)
	return whole && len(current.repairs(hostURL)) == 0
}

// readConfigFile reports whether .git/config alone tells the clone's settings.
func readConfigFile(dir string) (_ settings, whole bool) {
	text, err := os.ReadFile(filepath.Join(dir, ".git", "config"))
	file := config.New()
	if err != nil || config.NewDecoder(bytes.NewReader(text)).Decode(file) != nil {
		return nil, false
	}
	current := settings{}
	add := func(section string, options config.Options) {
		for _, option := range options {
			key := section + "." + strings.ToLower(option.Key)
			current[key] = append(current[key], option.Value)
		}
	}
	for _, section := range file.Sections {
		name := strings.ToLower(section.Name)
		add(name, section.Options)
		for _, subsection := range section.Subsections {
			add(name+"."+subsection.Name, subsection.Options)
		}
	}
	return current, !file.HasSection("include") && !file.HasSection("includeIf")
}

func mend(ctx context.Context, repo git.Repo, hostURL string) error {
	// Naming the folder keeps git from mistaking a repository above a damaged clone for it.
	records, err := repo.Records(ctx, "--git-dir=.git", "config", "--local", "--includes", "--list", "-z")
	if err != nil {
		return err
	}
	current := settings{}
	for _, record := range records {
		key, value, _ := strings.Cut(record, "\n")
		current[key] = append(current[key], value)
	}
	repairs := current.repairs(hostURL)
	if len(repairs) == 0 {
		return nil
	}
	// Settings go first: a ref that cannot be deleted must not keep a remote alive.
	for _, repair := range repairs {
		if err := repo.Do(ctx, append([]string{"config", "--local"}, repair...)...); err != nil {
			return err
		}
	}
	return dropForeignRefs(ctx, repo)
}

// repairs returns the arguments of each `git config` that the layout needs.
func (s settings) repairs(hostURL string) [][]string {
	var repairs [][]string
	remotes := map[string]bool{}
	hostIsRight := slices.Equal(s[hostSection+".url"], []string{hostURL}) &&
		slices.Equal(s[hostSection+".fetch"], []string{hostRefspec})
	for _, key := range slices.Sorted(maps.Keys(s)) {
		dot := strings.LastIndex(key, ".")
		section, name := key[:max(dot, 0)], key[dot+1:]
		foreign := slices.ContainsFunc(s[key], func(remote string) bool { return remote != HostRemote && remote != "." })
		isBranch := strings.HasPrefix(section, "branch.")
		switch {
		case strings.HasPrefix(section, "remote."):
			remotes[section] = true
			hostIsRight = hostIsRight && (section != hostSection || name == "url" || name == "fetch")
		case foreign && (key == "remote.pushdefault" || isBranch && (name == "remote" || name == "pushremote")):
			repairs = append(repairs, []string{"--unset-all", key})
			if name == "remote" && s[section+".merge"] != nil {
				repairs = append(repairs, []string{"--unset-all", section + ".merge"})
			}
		}
	}
	for _, section := range slices.Sorted(maps.Keys(remotes)) {
		if section != hostSection || !hostIsRight {
			repairs = append(repairs, []string{"--remove-section", section})
		}
	}
	if !hostIsRight {
		repairs = append(repairs, []string{"--", hostSection + ".url", hostURL}, []string{hostSection + ".fetch", hostRefspec})
	}
	return repairs
}

func dropForeignRefs(ctx context.Context, repo git.Repo) error {
	refs, err := repo.Output(ctx, "for-each-ref", "--format=%(refname)", "refs/remotes/")
	if err != nil {
		return err
	}
	var deletions strings.Builder
	for ref := range strings.SplitSeq(refs, "\n") {
		if ref != "" && !strings.HasPrefix(ref, hostRefs) {
			deletions.WriteString("delete " + ref + "\n")
		}
	}
	if deletions.Len() == 0 {
		return nil
	}
	cmd := repo.Command(ctx, "update-ref", "--no-deref", "--stdin")
	cmd.Stdin = strings.NewReader(deletions.String())
	return git.Run(cmd)
}
