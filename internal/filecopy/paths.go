package filecopy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// NameOf returns the name that a source gets in an existing folder. It is "."
// for a source that stands for a folder's content.
func NameOf(typed string) string {
	switch name := filepath.Base(typed); {
	case typed == "~" || typed == "~/" || name == ".." || name == "/":
		return "."
	default:
		return name
	}
}

// Resolve makes a typed path absolute, from the folder dir. It refuses one that
// enters the project and leaves it again through a link, since an agent can
// make links there.
func Resolve(typed, dir, project string) (string, error) {
	path := filepath.Clean(typed)
	if !filepath.IsAbs(path) {
		path = filepath.Join(realPath(dir), typed)
	}
	project = realPath(project)
	for above := filepath.Dir(path); above != "/"; above = filepath.Dir(above) {
		if within(project, realPath(above)) && !within(project, realPath(path)) {
			return "", fmt.Errorf("%s leads out of the project through a link, to %s\nif that is meant, give that path", typed, realPath(path))
		}
	}
	return path, nil
}

// Target is where a source called name lands: inside destination if that is a
// folder, and otherwise at destination itself. typed is what destination came from.
func Target(destination, typed, name string) (string, error) {
	if info, err := os.Stat(destination); err == nil && info.IsDir() {
		return filepath.Join(realPath(destination), name), nil
	}
	if info, err := os.Stat(filepath.Dir(destination)); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s", filepath.Dir(destination))
	}
	if strings.HasSuffix(typed, "/") {
		return "", fmt.Errorf("there is no folder %s", destination)
	}
	return destination, nil
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
