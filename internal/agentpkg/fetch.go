package agentpkg

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"agentbox/internal/child"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

// Fetch returns the path of the agent's archive in the cache folder, checked
// against the pinned hash. It downloads the archive if it is missing or damaged.
func (p Package) Fetch(ctx context.Context, cache string) (string, error) {
	cache = filepath.Join(cache, "agents")
	unlock, err := statefile.Lock(ctx, filepath.Join(cache, "lock"), nil)
	if err != nil {
		return "", err
	}
	defer unlock()

	archive := filepath.Join(cache, p.Command+"-"+p.Version+".tgz")
	if p.verify(archive) == nil {
		return archive, nil
	}
	scratch := filepath.Join(cache, "download")
	if err := os.RemoveAll(scratch); err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	packed, err := p.pack(ctx, scratch)
	if err != nil {
		return "", err
	}
	if err := p.verify(packed); err != nil {
		return "", err
	}
	return archive, os.Rename(packed, archive)
}

// pack downloads with npm, so that the user's registry settings apply.
func (p Package) pack(ctx context.Context, dir string) (string, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	// Without a package.json, npm takes the .npmrc of a project further up.
	if err := os.WriteFile(filepath.Join(dir, "package.json"), []byte("{}\n"), 0o600); err != nil {
		return "", err
	}
	var output safetext.Tail
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--workspaces=false",
		"--no-update-notifier", "--loglevel=error", "--cache", filepath.Join(dir, "cache"), p.spec)
	npm.Dir, npm.Stderr = dir, &output
	if err := child.Run(ctx, npm); err != nil {
		return "", fmt.Errorf("download %s: %w\n%s\ncheck your connection and npm's settings with: npm view %s", p.spec, err, output.String(), p.spec)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tgz" {
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf("download %s: npm pack wrote no archive\ncheck npm's settings with: npm config list", p.spec)
}

func (p Package) verify(archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != p.integrity && p.integrity != "" {
		return fmt.Errorf("%s is not the pinned release: its hash is %s, not %s\nsee where it came from with: npm config get registry", p.spec, got, p.integrity)
	}
	return nil
}
