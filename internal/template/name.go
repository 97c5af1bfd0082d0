package template

import (
	"fmt"
	"path"
	"strings"

	"github.com/distribution/reference"
)

// DefaultName is the template that is used unless another is configured.
const DefaultName = "agent-shell:v1"

// Normalize returns a name's canonical form, by the rules for container images:
// "shell" is "docker.io/library/shell:latest", and a custom registry is kept.
func Normalize(name string) (string, error) {
	const hint = "write it as NAME:TAG in lower case, such as " + DefaultName
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", fmt.Errorf("%q is not a template name; %s", name, hint)
	}
	if _, pinned := named.(reference.Digested); pinned {
		return "", fmt.Errorf("the template name %q has a digest; %s", name, hint)
	}
	return reference.TagNameOnly(named).String(), nil
}

// ExportFileName is the file that a template is exported to: "team-shell:v2"
// and its canonical form both give "team-shell-v2.tar".
func ExportFileName(name string) string {
	return strings.ReplaceAll(path.Base(name), ":", "-") + ".tar"
}
