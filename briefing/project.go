package briefing

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
)

// ProjectFile is where a project keeps its instructions for agents.
const ProjectFile = "agentbox/README.md"

//go:embed project.md
var projectOutline string

// CreateProjectFile writes an outline of ProjectFile in the project at dir, and
// reports whether it did. It leaves alone whatever is already at that path, and
// follows no link that leaves the project.
func CreateProjectFile(dir string) (created bool, err error) {
	if created, err = createOutline(dir); err != nil {
		return false, fmt.Errorf("create %s: %w", ProjectFile, err)
	}
	return created, nil
}

func createOutline(dir string) (bool, error) {
	project, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer project.Close()
	if err := project.MkdirAll(path.Dir(ProjectFile), 0o777); err != nil {
		return false, fmt.Errorf("%q must be a folder inside the project: %w", path.Dir(ProjectFile), err)
	}
	file, err := project.OpenFile(ProjectFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	_, err = file.WriteString(projectOutline)
	if err = errors.Join(err, file.Close()); err != nil {
		return false, errors.Join(err, project.Remove(ProjectFile))
	}
	return true, nil
}
