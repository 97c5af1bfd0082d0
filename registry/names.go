package registry

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/unicode/norm"
)

const (
	maxName = 63
	suffix  = "-agent"
)

// DefaultName names a sandbox after its project's folder: "My_App" gives
// "my-app-agent". Projects in folders of the same name get the same name.
func DefaultName(projectDir string) string {
	plain := runes.Remove(runes.In(unicode.Mn)).String(norm.NFKD.String(filepath.Base(projectDir)))
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllStringFunc(strings.ToLower(plain), func(between string) string {
		if between == "." {
			return between
		}
		return "-"
	})
	name = strings.TrimLeft(name, ".-")
	name = strings.TrimRight(name[:min(len(name), maxName-len(suffix))], ".-")
	return cmp.Or(name, "project") + suffix
}

// CheckName refuses a name that cannot be a host name, a file name and part of
// a Git ref on every backend.
func CheckName(name string) error {
	valid := len(name) >= 2 && len(name) <= maxName && name != "default" && !strings.HasSuffix(name, ".lock")
	for part := range strings.SplitSeq(name, ".") {
		valid = valid && part != "" && part == strings.Trim(part, "-") && !strings.ContainsFunc(part, unfit)
	}
	if !valid {
		return fmt.Errorf("%q cannot name a sandbox: use 2 to %d letters, digits, dashes and dots, with a letter or digit at each end, as in my-project-agent", name, maxName)
	}
	return nil
}

func unfit(r rune) bool {
	return r > unicode.MaxASCII || r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}
