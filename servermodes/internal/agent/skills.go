package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StandingInstructions returns the hint file, then each SKILL.md under
// skillsDir in path order. Either may be missing.
func StandingInstructions(hintFile, skillsDir string) (string, error) {
	hint, err := readText(hintFile)
	if err != nil || skillsDir == "" {
		return hint, err
	}
	var paths []string
	err = fs.WalkDir(os.DirFS(skillsDir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "SKILL.md" && !entry.IsDir() {
			paths = append(paths, filepath.Join(skillsDir, path))
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the skills in %s: %w", skillsDir, err)
	}
	slices.Sort(paths)
	parts := []string{hint}
	for _, path := range paths {
		skill, err := readText(path)
		if err != nil {
			return "", err
		}
		if skill != "" {
			parts = append(parts, "[Skill file: "+path+"]", skill)
		}
	}
	return Paragraphs(parts...), nil
}

func readText(path string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), err
}
