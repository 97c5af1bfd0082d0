package guestconf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"agentbox/internal/safetext"
)

// ReportVersion is the version of Report that this release writes and reads.
const ReportVersion = 1

// MaxReportBytes bounds a report, at some tens of thousands of refs.
const MaxReportBytes = 8 << 20

// Report is what `agentbox-guest report` prints. The guest chose every string
// in it: escape them to print them, and pass none to git but the ids.
type Report struct {
	Version int `json:"version"`
	// Branch is checked out in the clone. It is empty if HEAD is detached.
	Branch   string   `json:"branch"`
	Branches []Branch `json:"branches"`
	// Unsaved is the work that a fetch of the branches would miss.
	Unsaved []Work `json:"unsaved"`
}

// Branch is a branch's short name and its tip.
type Branch struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// WorkKind is where a piece of unsaved work is held.
type WorkKind string

// The kinds of unsaved work.
const (
	Uncommitted WorkKind = "uncommitted"
	Stash       WorkKind = "stash"
	Detached    WorkKind = "detached"
	// OtherRef is a ref whose commit no fetched branch reaches. A tag that came
	// from the host can be one, so the host should look for its ID.
	OtherRef WorkKind = "ref"
	// LFS is Git LFS content that the host did not give.
	LFS WorkKind = "lfs"
)

// Work is one piece of unsaved work.
type Work struct {
	Kind WorkKind `json:"kind"`
	// Dir is the work tree, or for stashes and refs the repository, that holds it.
	Dir string `json:"dir"`
	// Nested says that Dir belongs to a submodule or another repository inside the clone.
	Nested bool `json:"nested,omitempty"`
	// Name is a ref's full name, or a stash's message.
	Name string `json:"name,omitempty"`
	// ID is the commit, for every kind but Uncommitted and LFS.
	ID string `json:"id,omitempty"`
	// FileCount counts the uncommitted files, and Files names the first few.
	FileCount int      `json:"file_count,omitempty"`
	Files     []string `json:"files,omitempty"`
	// Objects are the ids of LFS content, one for each of Files.
	Objects []string `json:"objects,omitempty"`
}

// String describes the work in one line that is safe to print.
func (w Work) String() string {
	var what string
	switch w.Kind {
	case Uncommitted:
		what = fmt.Sprintf("%d uncommitted files", w.FileCount)
		if w.FileCount == 1 {
			what = "1 uncommitted file"
		}
	case LFS:
		what = fmt.Sprintf("Git LFS content (%.200s)", strings.Join(w.Files[:min(len(w.Files), 3)], ", "))
		if w.FileCount > 3 {
			what += fmt.Sprintf(" and %d more files of it", w.FileCount-3)
		}
	case Stash:
		what = fmt.Sprintf("a stash (%.100s)", w.Name)
	case Detached:
		what = fmt.Sprintf("commits on a detached HEAD (%.12s)", w.ID)
	case OtherRef:
		what = fmt.Sprintf("commits only under %.200s", w.Name)
	}
	return safetext.Line(fmt.Sprintf("%s in %.500s", what, w.Dir))
}

// DecodeReport reads a guest's report, and refuses one that is too long, cut
// short or malformed: none of those may pass for a clean one.
func DecodeReport(r io.Reader) (Report, error) {
	report, err := decodeReport(r)
	if err != nil {
		return Report{}, fmt.Errorf("read the sandbox's report: %.300s\nreplace its agentbox files with: agentbox update", safetext.Line(err.Error()))
	}
	return report, nil
}

func decodeReport(r io.Reader) (report Report, err error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxReportBytes+1))
	if err != nil {
		return report, err
	}
	// Counting entries first keeps a list of empty ones from swelling in memory.
	if len(text) > MaxReportBytes || bytes.Count(text, []byte(",")) > MaxReportBytes/16 {
		return report, errors.New("it is too long")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&report); err != nil {
		return report, err
	}
	isID := regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`).MatchString
	badBranch := func(b Branch) bool { return b.Name == "" || !isID(b.ID) }
	badWork := func(w Work) bool {
		if w.Kind == LFS {
			return w.FileCount < 1 || len(w.Files) != w.FileCount || len(w.Objects) != w.FileCount ||
				slices.ContainsFunc(w.Objects, func(id string) bool { return !isID(id) })
		}
		if w.Kind == Uncommitted {
			return w.FileCount < 1 || w.ID != ""
		}
		return !slices.Contains([]WorkKind{Stash, Detached, OtherRef}, w.Kind) || !isID(w.ID)
	}
	switch {
	case report.Version != ReportVersion:
		return report, fmt.Errorf("it has version %d, not %d", report.Version, ReportVersion)
	case len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return report, errors.New("other text follows it")
	case report.Branches == nil || report.Unsaved == nil:
		return report, errors.New("a list is missing")
	case slices.ContainsFunc(report.Branches, badBranch) || slices.ContainsFunc(report.Unsaved, badWork):
		return report, errors.New("an entry is malformed")
	}
	return report, nil
}
