package driver

import (
	"context"
	"io"
	"time"

	"agentbox/allowlist"
)

// Templates are the systems that machines start from. Names are canonical.
type Templates interface {
	// Templates lists them, a row for each name.
	Templates(ctx context.Context) ([]Template, error)
	// BuildTemplate replaces the name's template only once the new one is whole.
	// Afterwards the caller removes the machine Build.Builder, whatever happened.
	BuildTemplate(ctx context.Context, build Build) (Template, error)
	// RemoveTemplate drops a name. Machines that were made from it keep working.
	RemoveTemplate(ctx context.Context, name string) error
	// PruneTemplates deletes those that have no name and no machine, and returns them.
	PruneTemplates(ctx context.Context) ([]Template, error)
	// ExportTemplate writes a file that LoadTemplate of the same backend reads.
	ExportTemplate(ctx context.Context, name, path string) error
	LoadTemplate(ctx context.Context, path string) (Template, error)
}

// Template is a stored system.
type Template struct {
	// Name is empty when a rebuild has taken it.
	Name    string    `json:"name"`
	Digest  string    `json:"digest"`
	Size    int64     `json:"size"`
	Created time.Time `json:"created"`
}

// Build describes a template to build.
type Build struct {
	Name string
	// Builder is a free name for a machine that holds no project and reaches only Allow.
	Builder string
	Allow   []allowlist.Rule
	// Setup, if set, extends the system in the builder.
	Setup func(context.Context, Guest) error
	// Audit must pass in any builder before it is saved.
	Audit    func(context.Context, Guest) error
	Progress io.Writer
}
