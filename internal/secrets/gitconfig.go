package secrets

import (
	"context"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"agentbox/internal/project/gitread"
)

var (
	// A token can stand alone as the user name; a person's name is shorter.
	urlToken       = regexp.MustCompile(`(?i)https?://((gh[a-z]_|github_pat_|glpat-)[^/@\s]+|[a-z0-9_-]{20,})(:[^/@\s]*)?@`)
	helperPassword = regexp.MustCompile(`password=["']?[^\s"'$\x60%]`)
)

func (s *scanner) scanGitFolder(ctx context.Context) error {
	common, err := gitread.CommonDir(ctx, s.repo)
	if err != nil {
		return err
	}
	return s.scanConfigs(ctx, common)
}

// scanConfigs checks the configuration of a repository, of its work trees and
// of its submodules.
func (s *scanner) scanConfigs(ctx context.Context, gitDir string) error {
	return filepath.WalkDir(gitDir, func(full string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "objects" || name == "refs" || name == "logs") && filepath.Base(filepath.Dir(full)) != "modules" {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() || name != "config" && name != "config.worktree" {
			return nil
		}
		path := strings.TrimPrefix(full, s.repo.Dir+"/")
		config, err := gitread.Config(ctx, s.repo, "--file", full)
		if err != nil {
			s.add(path, "a Git configuration that could not be checked", GitConfig)
		}
		for _, setting := range config {
			s.add(path, judgeSetting(setting), GitConfig)
		}
		return ctx.Err()
	})
}

// judgeSetting leaves the subsection out of its reason: it may be the URL.
func judgeSetting(setting gitread.Setting) string {
	section, subsection, name := setting.Split()
	key := section + "." + name
	if subsection != "" {
		key = section + ".*." + name
	}
	text := subsection + " " + setting.Value
	switch {
	case urlPassword.MatchString(text) || urlToken.MatchString(text):
		return "a URL in " + key + " holds a password or token"
	case setting.Value == "":
		return ""
	case name == "extraheader":
		return key + " holds a header that is sent with each request"
	case strings.HasSuffix(name, "token"), strings.HasSuffix(name, "password"), name == "smtppass",
		section == "credential" && helperPassword.MatchString(setting.Value):
		return key + " holds a password or token"
	}
	return ""
}
